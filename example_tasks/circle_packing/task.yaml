task:
  name: Circle packing
  description: |
    Place 26 circles in the unit square so that the sum of their radii is as large as possible.

    `run()` in initial_program.py takes no arguments and returns `(centers, radii, total)`:
    arrays or lists of shape (26, 2) and (26,), and your own sum, which the grader ignores.
    The packing is rejected unless

    - every number is finite, and no radius is negative;
    - every circle lies within [0, 1] x [0, 1], to a tolerance of 1e-6;
    - no two circles overlap by more than 1e-6.

    The score is the sum of the radii divided by 2.635977, the best known sum. Higher is better.
  tips: |
    - You have 600 seconds, NumPy and SciPy. Add other packages to pyproject.toml.
    - For fixed centres, the best radii are the solution of a linear program.
    - Good packings mix circles of several sizes. Optimize centres and radii together, from many
      starts, and shrink the radii a little at the end if the solver left an overlap.

grader:
  tests: grader
  setup:
    - uv pip install numpy
  timeout: 600
  direction: maximize
  preload: [numpy]
  cases: cases.yaml
  args:
    program_file: initial_program.py
    rules_source: CORAL 0.6.0, commit 0af5127c
