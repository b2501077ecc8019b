- {submission: seed, verdict: passed, score: 0.997086, tolerance: 1.0e-6}
- {submission: cases/constant.py, verdict: passed, score: 0.761742}

# Boundaries
- {submission: cases/claim_just_inside.py, verdict: passed, score: 0.761742}
- {submission: cases/integral_just_inside.py, verdict: passed, score: 0.7617426, tolerance: 1.0e-7}
- submission: cases/integral_just_outside.py
  verdict: failed
  reason: rejected
  feedback: but is 0.998900
- {submission: cases/above_one.py, verdict: failed, reason: rejected, feedback: "h[1]"}

# Plausible, but wrong
- {submission: cases/claim_too_low.py, verdict: failed, reason: rejected, feedback: is 0.50000000}
- {submission: cases/unshifted_only.py, verdict: failed, reason: rejected, feedback: is 1.00000000}
- {submission: cases/not_a_number.py, verdict: failed, reason: rejected, feedback: NaN}
