task:
  name: τ-bench retail
  description: >
    The retail domain of τ-bench, with its own scoring: 1 if the database ends as the reference
    actions leave it and every required output was said, else 0. The bundled tasks and records are
    a generated sample; `python prepare.py SOURCE` imports the real ones.

grader:
  timeout: 120
  cases: cases.yaml

pack:
  source:
    name: τ-bench, retail domain
    repository: sierra-research/tau-bench
    commit: 59a200c
    licence: MIT, Copyright (c) 2024 Sierra
  tasks: tasks.jsonl
  snapshots: snapshots.jsonl
  actions: actions.py
  hooks: hooks.py
  max_steps: 30
  scoring: all_or_nothing
  outcomes: [change_records, leave_records]

  labels:
    wrong_database_state: The database is not as the reference actions leave it.
    missing_output: Something that the customer asked for was never said.

  tables:  # The first column of each is its key. A null stands for a key that the record lacks.
    orders:
      order_id: text
      user_id: text
      address: json
      items: json
      fulfillments: json
      status: text
      payment_history: json
      cancel_reason: text
      exchange_items: json
      exchange_new_items: json
      exchange_payment_method_id: text
      exchange_price_difference: number
      return_items: json
      return_payment_method_id: text
    products: {product_id: text, name: text, variants: json}
    users:
      user_id: text
      name: json
      address: json
      email: text
      payment_methods: json
      orders: json

  rules:  # τ-bench compares hashes, in which 60 differs from 60.0.
    - {kind: reference_state, exact_numbers: true, label: wrong_database_state}
