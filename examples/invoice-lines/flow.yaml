# Nested JSON invoices become one CSV row for each line, priced from a small table.
name: invoice-lines
source:
  uri: in
  match: "*.json"
read:
  path: $.invoices[*]
steps:
  - explode: {field: lines, index: line}
  - lookup:
      file: products.csv
      key: {sku: lines.sku}
      fields: [title, price]
  - select:
      - invoice: id
      - city: customer.address.city
      - line: line + 1
      - title
      - amount: lines.quantity * price
sink:
  file: out/${file_stem()}.csv
commit: file

tests:
  - name: a row for each line
    input:
      - id: 7
        customer: {address: {city: Oslo}}
        lines: [{sku: A-1, quantity: 4}, {sku: E-2, quantity: 1}]
    expect:
      - {invoice: 7, city: Oslo, line: 1, title: Ash plank, amount: 50.00}
      - {invoice: 7, city: Oslo, line: 2, title: Elm beam, amount: 80.00}
  - name: an unknown product is rejected
    input: [{id: 8, lines: [{sku: X-9, quantity: 1}]}]
    expect: []
    rejected: 1
