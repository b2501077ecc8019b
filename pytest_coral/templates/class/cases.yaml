# Submissions with known results. `coral audit` checks the grader against them.
- {submission: seed, verdict: passed, score: 1.0}
- {submission: cases/zero.py, verdict: passed, score: 0.0}
- {submission: cases/words.py, verdict: failed, reason: rejected}
- {submission: cases/prints_then_fails.py, verdict: failed, reason: crashed}
