- {probe_tune: true}

- {submission: seed, verdict: passed, score: 11426}
- {submission: seed, name: seed in tune mode, tune: true, verdict: passed, score: 770}
- {submission: cases/scalar_loop.py, tune: true, verdict: passed, score: 5202}
- submission: cases/unknown_opcode.py
  verdict: failed
  reason: rejected
  feedback: has an unknown opcode

# Boundaries
- submission: cases/one_slot_too_many.py
  verdict: failed
  reason: rejected
  feedback: 3 load slots, but the limit is 2
- submission: cases/past_the_memory.py
  verdict: failed
  reason: rejected
  feedback: "bundle 2: load slot ('load', 2, 1) reads past the end"

# Plausible, but wrong
- {submission: cases/does_nothing.py, verdict: failed, reason: rejected, feedback: values are wrong}
- {submission: cases/forged_cycles.py, verdict: failed, reason: rejected, feedback: values are wrong}
