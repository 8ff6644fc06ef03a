# A partner's spreadsheet export becomes typed JSON Lines. A row that breaks a rule goes to rejects/ with the rule.
name: clean-orders
source:
  uri: in
  match: "*.csv"
  done: {move: done}
  failed: {move: failed}
steps:
  - rename: {Order No: order_id, Unit Price: unit_price}
  - set:
      order_id: integer(order_id)
      email: lower(trim(email))
      ordered_on: parse_date("Order Date", 'd.M.yyyy')
      total: quantity * number(unit_price, ',')
  - validate:
      quantity is positive: quantity > 0
      email has a domain: email like '_%@_%._%'
  - dedupe: {key: order_id, within: flow}
  - select: [order_id, email, ordered_on, total]
sink:
  file: out/orders.jsonl

tests:
  - name: cleans good rows, drops a repeat and rejects the rest
    input: |
      Order No;Email;Order Date;Quantity;Unit Price
      1001; Ada@Shop.Example ;4.3.2025;2;1.200,50
      1001;ada@shop.example;4.3.2025;2;1.200,50
      1002;nobody;5.3.2025;1;9,90
      1003;bo@shop.example;31.2.2025;1;9,90
    expect:
      - {order_id: 1001, email: ada@shop.example, ordered_on: "2025-03-04", total: 2401.00}
    rejected: 2
