- {submission: seed, verdict: passed, score: 0.7333333333}
# Right on 16 of the 23 reviews that it answers, which is 16 of all 60.
- {submission: cases/easy_rows.py, verdict: passed, score: 0.2666666667}
- {submission: cases/echo.py, verdict: failed, reason: rejected, feedback: "'label' is missing"}
