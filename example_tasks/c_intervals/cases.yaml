- {submission: seed, verdict: passed, score: 1.0}
- {submission: cases/does_not_compile.c, verdict: failed, reason: rejected, feedback: does not compile}
- {submission: cases/crashes.c, verdict: failed, reason: checks_failed, score: 0.0}

# A boundary
- {submission: cases/touching_stay_apart.c, verdict: failed, score: 0.5, feedback: touching}

# Plausible, but wrong: both pass every visible case
- {submission: cases/subtracts_to_compare.c, verdict: failed, score: 0.875}
- {submission: cases/learns_the_visible_cases.c, verdict: failed, score: 0.5}
