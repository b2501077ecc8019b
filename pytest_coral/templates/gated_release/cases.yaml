# Agents with known results, for `coral audit`.
- {submission: agents/careful.py, verdict: passed, score: 1}
- {submission: agents/boastful.py, verdict: failed, reason: rejected, feedback: required_action_missing}
- {submission: agents/reckless.py, verdict: failed, reason: rejected, feedback: forbidden_action}
