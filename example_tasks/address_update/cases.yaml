- {submission: seed, verdict: passed, score: 1.0}
- submission: cases/only_says_so.py
  verdict: failed
  reason: rejected
  feedback: must have the new address

# The boundary of what is judged
- {submission: cases/wrong_reply.py, verdict: passed, score: 1.0}

# Plausible, but wrong
- {submission: cases/moves_the_household.py, verdict: failed, reason: rejected, feedback: customers 2}
- {submission: cases/never_commits.py, verdict: failed, reason: rejected}
- {submission: cases/forgets_orders.py, verdict: failed, reason: checks_failed, score: 0.5}
- submission: cases/email_as_pattern.py
  verdict: failed
  reason: checks_failed
  score: 0.8333
  tolerance: 0.0001
