task:
  name: "example"
  description: |
    In solution.py, write median(numbers). It returns the median of a list of numbers, and raises
    ValueError for an empty list.

grader:
  tests: checks.py
  timeout: 60
  cases: cases.yaml
  args:
    program_file: solution.py
