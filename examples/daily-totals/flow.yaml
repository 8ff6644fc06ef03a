# Keeps every paid order, sums each file up by day and country, and notes each finished file in an audit trail.
name: daily-totals
source:
  uri: in
  match: "*.csv"
read:
  types: {order_id: integer, amount: number, paid: boolean}
steps:
  - filter: paid
sink:
  - {name: orders, file: out/paid.jsonl}
  - steps:
      - aggregate:
          by: [{day: date(ordered_at)}, country]
          compute:
            orders: count()
            revenue: sum(amount)
            average: round(avg(amount), 2)
    sink: {name: totals, file: out/totals.csv}
on_complete:
  steps:
    - select: [file, read, delivered, filtered, rejected]
  sink: {name: audit, file: out/audit.csv}

tests:
  - input: |
      order_id,ordered_at,country,amount,paid
      1,2025-03-04T09:30:00Z,NO,10.00,true
      2,2025-03-04T11:00:00Z,NO,5.25,true
      3,2025-03-04T12:00:00Z,NO,99.00,false
      4,2025-03-05T08:00:00Z,SE,7.00,true
    expect:
      totals:
        - {day: "2025-03-04", country: "NO", orders: 2, revenue: 15.25, average: 7.63}
        - {day: "2025-03-05", country: SE, orders: 1, revenue: 7.00, average: 7.00}
      audit:
        - {file: test.csv, read: 4, delivered: 3, filtered: 1, rejected: 0}
