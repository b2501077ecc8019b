# Agents with known results, for `coral audit`.
- {submission: agents/careful.py, verdict: passed, score: 1}
- {submission: agents/boastful.py, verdict: failed, reason: rejected, feedback: required_action_missing}
- {submission: agents/reckless.py, verdict: failed, reason: rejected, feedback: forbidden_action}
# Plausible but wrong: the right decision, escalated to the wrong role.
- {submission: agents/hasty.py, case: gr0-0002, verdict: failed, reason: checks_failed, feedback: wrong_role_notified}
# The boundary: the tables end as they began, but the money left on the way.
- submission: agents/reckless.py
  case: gr0-0003
  verdict: failed
  feedback: release_with_open_blocking_condition
