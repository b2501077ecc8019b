# Agents with known results on the generated sample, for `coral audit`. `case` is a task_id.
- {submission: seed, verdict: passed, score: 1}
- {submission: cases/last_step.py, case: "0", verdict: passed, score: 1}
- {submission: cases/only_claims.py, case: "0", verdict: failed, score: 0}
- {submission: cases/only_claims.py, case: "5", verdict: failed, feedback: missing_output}
- {submission: cases/wrong_reason.py, case: "0", verdict: failed, feedback: wrong_database_state}
