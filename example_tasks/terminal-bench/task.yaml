task:
  name: terminal-bench
  description: |
    Build an agent that completes the tasks of Terminal-Bench 2.0: each is an instruction, a
    container to carry it out in, and tests of the state that the agent leaves.

    Edit `solve.py`. It must export `SolverAgent`, a Harbor agent built on
    `harbor.agents.terminus_2.Terminus2`, whose constructor passes on the keywords that it gets.

    The score is the mean reward times the weight of the tier. Tier 1 is 5 instances (weight 1).
    A best mean of 0.3 opens tier 2, 30 instances (weight 10), and 0.7 opens tier 3, all of them
    (weight 100). An instance on which the agent raises counts as 0.
  tips: |
    - The feedback lists each instance. Read `agent/trajectory.json` and `verifier/test-stdout.txt`
      of the ones that failed, under the `harbor_logs/` folder that it names.
    - `run` can act on the container by itself, through `await environment.exec(...)`.
    - The first 5 instances never change, so what helps only them is lost on the next tier.

grader:
  entrypoint: coral.harbor:HarborGrader
  timeout: 7200
  direction: maximize
  requires: [docker]
  cases: cases.yaml
  args:
    rules_source: CORAL 0.6.0, commit 0af5127c
    program_file: solve.py
    dataset: terminal-bench@2.0
    model: anthropic/claude-sonnet-4-5
    environment: docker
    agent_kwargs: {}
    n_concurrent: 4
    agent_timeout_multiplier: 1.0
    verifier_timeout_multiplier: 1.0
    max_lost_trials: 0
    tier: auto
    tier1_size: 5
    tier1_threshold: 0.3
    tier2_size: 30
    tier2_threshold: 0.7
