task:
  name: code_problems
  description: >
    Four small problems in HumanEval's format, with three samples each. All of it is generated for
    this example, so its pass@k says nothing about any model.

dataset:
  problems: problems.jsonl

grader:
  limits:
    cpu_time: 2s
    memory: 1GB
