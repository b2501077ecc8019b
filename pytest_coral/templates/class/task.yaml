task:
  name: "example"
  description: |
    Make solution.py print a number. The higher it is, the better.

grader:
  entrypoint: example_grader.grader:Grader
  setup:
    - uv pip install -e ./grader
  timeout: 300
  direction: maximize
  cases: cases.yaml
  args:
    program_file: solution.py
