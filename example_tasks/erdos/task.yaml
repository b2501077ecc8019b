task:
  name: Erdős minimum overlap
  description: |
    Lower the best known upper bound on the constant C5 of Erdős's minimum overlap problem.

    Find a step function h on [0, 2], with n steps of equal width dx = 2/n, whose values lie in
    [0, 1] and whose integral is 1. Its bound is the largest overlap of h with a shifted 1 - h:

        C5 = dx * max(numpy.correlate(h, 1 - h, mode="full"))

    `run()` in initial_program.py takes no arguments and returns `(h, c5, n)`: the n values, the
    bound that you computed for them, and n, which you choose. The answer is rejected unless

    - every value is within [0, 1], with no tolerance;
    - sum(h) * dx is within 1e-3 of 1;
    - your c5 is within 1e-4 of the C5 that the grader computes.

    The score is 0.380871 / C5, with the grader's C5. Higher is better, and 1.0 equals the best
    known bound. A record counts only if the integral is within 1e-9 of 1.
  tips: |
    - You have 1100 seconds, NumPy and SciPy. Add other packages to pyproject.toml.
    - The objective is a maximum, and many shifts tie at a good solution. Smooth it first, then
      polish with a method made for minimax problems, such as sequential linear programming.
    - There are many local optima. Search with few steps, then split each step and go on.

grader:
  entrypoint: erdos_grader.grader:Grader
  setup:
    - uv pip install -e ./grader
  timeout: 1100
  direction: maximize
  preload: [numpy]
  cases: cases.yaml
  args:
    program_file: initial_program.py
    best_known: 0.380871
    rules_source: CORAL 0.6.0, commit 0af5127c
