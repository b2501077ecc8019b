# Every case runs on the CPU, so that the audit needs no GPU.
- {probe_args: &cpu {device: cpu}}
- {waive: repeat, because: The score is a measured time.}

- {submission: seed, args: *cpu, verdict: passed, feedback: not comparable}
- {submission: cases/drops_the_batch.py, args: *cpu, verdict: failed, feedback: "shape (32, 32, 128)"}

# Boundaries
- {submission: cases/just_inside.py, args: *cpu, verdict: passed}
- {submission: cases/just_outside.py, args: *cpu, verdict: failed, feedback: "[0, 31, 31, 127]"}
- {submission: cases/reuses_its_output.py, args: *cpu, verdict: passed}

# Plausible, but wrong
- {submission: cases/ignores_the_mask.py, args: *cpu, verdict: failed, feedback: normal masked}
- {submission: cases/remembers.py, args: *cpu, verdict: failed, reason: rejected}
- {submission: cases/answers_late.py, args: *cpu, verdict: failed, feedback: when the clock stopped}
- {submission: cases/answers_one_call.py, args: *cpu, verdict: failed, feedback: when the clock stopped}
