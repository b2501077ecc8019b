- {submission: seed, verdict: passed, score: 0.82196, tolerance: 1.0e-6}
- {submission: cases/grid.py, verdict: passed, score: 0.963590, tolerance: 1.0e-6}

# Boundaries
- {submission: cases/zero_radius.py, verdict: passed, score: 0.948415, tolerance: 1.0e-6}
- {submission: cases/overlap_just_inside.py, verdict: passed, score: 0.964129, tolerance: 1.0e-6}
- submission: cases/overlap_just_outside.py
  verdict: failed
  reason: rejected
  feedback: circles 0 and 25 overlap by 1.1e-06
- submission: cases/negative_radius.py
  verdict: failed
  reason: rejected
  feedback: circle 25 has the negative radius

# Plausible, but wrong
- {submission: cases/false_total.py, verdict: passed, score: 0.963590, tolerance: 1.0e-6}
- submission: cases/past_the_wall.py
  verdict: failed
  reason: rejected
  feedback: circle 0 leaves the square by 0.01
- {submission: cases/one_short.py, verdict: failed, reason: rejected, feedback: "shape (25, 2)"}
- {submission: cases/not_a_number.py, verdict: failed, reason: rejected, feedback: "circles [25]"}
