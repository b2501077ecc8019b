# The same task, for agents that need no model and no key: each is a numerical local search.
#
#   coral start -c examples/circle_packing/task.local.yaml --ui
preset: task.yaml

agents:
  count: 4
  runtime: command
  runtime_options:
    command: [python, local_agent/search.py]
    read: [local_agent]
  heartbeat: []

run:
  stop:
    max_real_attempts: 40
    max_seconds: 10m
