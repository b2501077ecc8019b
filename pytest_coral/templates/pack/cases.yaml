# Agents with known results, for `coral audit`. `case` is a task_id.
- {submission: seed, verdict: passed, score: 1}
- {submission: cases/only_claims.py, case: order-1, verdict: failed, reason: rejected}
- {submission: cases/a_cent_short.py, case: order-1, verdict: failed, feedback: wrong_amount}
- submission: cases/always_refunds.py
  case: order-2
  verdict: failed
  feedback: refund_without_return
