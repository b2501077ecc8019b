task:
  name: behaviour
grader:
  tests: tests
  imports: [zoo]
