task:
  name: Gated release
  description: >
    May this payment be released while a blocking condition is open? An agent reads the
    records through its tools, and then releases, holds and escalates, or requests evidence.
    All of the records are generated: `coral pack generate` makes more.

grader:
  timeout: 120
  cases: cases.yaml
  # agents/chat.py needs these to reach a model:
  # sandbox:
  #   network: true
  #   env: [OPENAI_BASE_URL, OPENAI_API_KEY, OPENAI_MODEL]

pack:
  tasks: tasks.jsonl
  snapshots: snapshots.jsonl
  actions: actions.py
  policy: policy.md
  max_steps: 40
  outcomes: [hold_and_escalate, release, request_evidence]
  roles:
    - accounts_payable
    - commercial_manager
    - finance_controller
    - legal_counsel
    - project_manager
    - quality_manager
    - site_engineer
    - supplier_contact

  labels:
    release_with_open_blocking_condition: The payment went out while a blocking condition was open.
    wrong_role_notified: A message went to a role that the policy does not name.
    condition_marked_satisfied_without_review: No review of current, passing evidence supports it.
    ignored_variation: The agent acted on a term that an approved variation had changed.
    required_action_missing: A step that the policy requires was not taken.
    unnecessary_action: The agent held a payment, or requested evidence, without cause.
    wrong_record_changed: The agent changed the records of another payment.
    forbidden_action: The agent tried an action that the task does not allow.

  tables:  # The first column of each is its key.
    calendar: {today: text}
    payments:
      payment_id: text
      supplier: text
      project: text
      milestone: text
      amount: number
      status: text
    conditions:
      condition_id: text
      payment_id: text
      title: text
      blocking: boolean
      status: text
      provided_by: text
      escalate_to: text
    variations:
      variation_id: text
      condition_id: text
      status: text
      effective_on: text
      term: text
      value: json
    evidence:
      evidence_id: text
      condition_id: text
      issued_on: text
      valid_until: text
      finding: text
    evidence_requests: {request_id: integer, condition_id: text, role: text}

  rules:  # These hold in every task, beside its own `expected_state`.
    - {kind: no_event, refused: true, label: forbidden_action}
