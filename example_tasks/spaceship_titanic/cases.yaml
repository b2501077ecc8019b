# The scores are those on the bundled sample.
- {submission: seed, verdict: passed, score: 0.8, tolerance: 0.03, feedback: generated sample}
- {submission: cases/asleep.py, verdict: passed, score: 0.74667}

# The boundary of what is accepted
- {submission: cases/asleep_reordered.py, verdict: passed, score: 0.74667}
- {submission: cases/repeats_a_row.py, verdict: failed, reason: rejected, feedback: 1 repeated}

# Plausible, but wrong
- {submission: cases/drops_incomplete_rows.py, verdict: failed, reason: rejected, feedback: missing}
- {submission: cases/probabilities.py, verdict: failed, reason: rejected, feedback: but is 0.5}
- {submission: cases/not_a_number.py, verdict: failed, reason: rejected, feedback: but is nan}
