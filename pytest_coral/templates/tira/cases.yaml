# Submissions with known results, for `coral audit`. Add `score:` once the data is your own.
- {submission: seed, verdict: passed}
- {submission: cases/easy_rows.py, verdict: passed, feedback: have no answer}
- {submission: cases/echo.py, verdict: failed, reason: rejected, feedback: "'label' is missing"}
