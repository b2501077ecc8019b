task:
  name: Merge intervals in C
  description: |
    Write solution.c, a C11 program that merges closed intervals. It is built with
    `cc -std=c11 -O2 solution.c -lm`.

    Standard input holds a count n, from 0 to 100000, and then n lines `start end`, in any order.
    Both are signed 64-bit integers, and start <= end. Print the merged intervals in increasing
    order, one `start end` a line, and exit with status 0. Intervals merge when they share a
    point: `1 3` and `3 5` become `1 5`, while `1 2` and `3 4` stay apart.

    The score is the weighted share of cases passed, and each case has 10 seconds. You see the
    input and output of a visible case that fails, and only the name of a hidden one.

grader:
  tests: checks.py
  requires: [cc]
  timeout: 120
  cases: cases.yaml
  args:
    program_file: solution.c
