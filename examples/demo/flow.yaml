# The flow that `./dev demo` kills and resumes.
name: orders
source:
  uri: in
  match: "*.csv"
  stable_for: 0s
  done: {move: done}
read:
  types: {order_id: integer, quantity: integer, unit_price: number, paid: boolean}
sink:
  file: out/orders.jsonl
checkpoint: {every: 50ms}
