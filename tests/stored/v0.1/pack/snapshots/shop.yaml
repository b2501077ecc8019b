orders:
  - {order_id: A-101, amount: 40, returned: true}
  - {order_id: A-102, amount: 25.5, returned: false}
