# Submissions with known results. `coral audit` checks the grader against them.
- {submission: seed, verdict: passed, score: 1.0}
- {submission: cases/upper_middle.py, verdict: failed, score: 0.333, tolerance: 0.001}
- {submission: cases/always_zero.py, verdict: failed, reason: rejected}
