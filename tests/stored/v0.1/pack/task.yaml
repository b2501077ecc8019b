task:
  name: "p"
  description: Refund an order if it has been returned, and otherwise pass it to support.

grader:
  timeout: 60

pack:
  tasks: tasks.jsonl      # one task a line, with its expected state
  snapshots: snapshots    # a file for each snapshot, named after its id
  actions: actions.py
  policy: policy.md       # the agent gets this text as task.policy
  max_steps: 10
  outcomes: [refund, escalate]
  roles: [finance, support]

  labels:
    refund_without_return: Money went back for an order that was not returned.
    wrong_amount: The refund is not what was paid.
    required_action_missing: A step that the policy requires was not taken.
    wrong_role_notified: A message went to a role that the policy does not name.

  tables:  # The first column of each is its key.
    orders: {order_id: text, amount: number, returned: boolean}
    refunds: {refund_id: integer, order_id: text, amount: number}

  rules:  # These hold in every task, beside its own `expected_state`.
    - {kind: no_message, role: finance, label: wrong_role_notified}
