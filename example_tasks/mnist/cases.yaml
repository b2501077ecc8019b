# The scores are those on the bundled sample.
- {submission: seed, verdict: passed, score: 0.824, tolerance: 0.003, feedback: sample of 4000}
- {submission: cases/all_ones.py, verdict: passed, score: 0.083}

# Boundaries
- {submission: cases/nearly_two.py, verdict: passed, score: 0.083}
- {submission: cases/no_digit.py, verdict: passed, score: 0.0}
- {submission: cases/one_short.py, verdict: failed, reason: rejected, feedback: "shape (999,)"}

# Plausible, but wrong
- {submission: cases/column.py, verdict: failed, reason: rejected, feedback: "shape (1000, 1)"}
- {submission: cases/not_a_number.py, verdict: failed, reason: rejected, feedback: NaN}
