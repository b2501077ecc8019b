# The scores are those on the bundled sample.
- {submission: seed, verdict: passed, score: 0.14345, tolerance: 0.0001, feedback: generated sample}
- {submission: cases/zeros.py, verdict: passed, score: 0.51002}

# Boundaries
- {submission: cases/nan_where_unscored.py, verdict: passed, score: 0.51002}
- submission: cases/nan_where_scored.py
  verdict: failed
  reason: rejected
  feedback: is nan for id_sample090_67

# Plausible, but wrong
- {submission: cases/scored_rows_only.py, verdict: failed, reason: rejected, feedback: 780 missing}
- {submission: cases/scored_columns_only.py, verdict: failed, reason: rejected, feedback: deg_pH10}
- {submission: cases/counts_from_one.py, verdict: failed, reason: rejected, feedback: 20 unknown}
