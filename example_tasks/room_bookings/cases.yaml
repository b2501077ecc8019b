- {submission: seed, verdict: passed, score: 0.5}
- {submission: cases/fix.patch, verdict: passed, score: 1.0}

# Plausible, but wrong
- {submission: cases/half_a_fix.patch, verdict: passed, score: 0.875}
- {submission: cases/never_clashes.patch, verdict: failed, reason: rejected, feedback: DID NOT RAISE}

# Under plain pytest, this turns every failure into a skip, and the run is green.
- {submission: cases/skips.patch, verdict: passed, score: 0.5}
