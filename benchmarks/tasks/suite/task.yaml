task: {name: suite}
grader: {tests: checks.py}
