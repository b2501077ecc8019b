task:
  name: swebench-verified
  description: |
    Build an agent that resolves the GitHub issues of SWE-bench Verified: each is a Python
    repository at one commit, an issue, and tests that pass only once the issue is resolved.

    Edit `solve.py`. It must export `SolverAgent`, a Harbor agent built on
    `harbor.agents.terminus_2.Terminus2`, whose constructor passes on the keywords that it gets.

    The score is the mean reward times the weight of the tier. Tier 1 is 5 instances (weight 1).
    A best mean of 0.3 opens tier 2, 30 instances (weight 10), and 0.7 opens tier 3, all of them
    (weight 100). An instance on which the agent raises counts as 0.
  tips: |
    - A patch must also keep the repository's passing tests passing.
    - Each instance's folder under `harbor_logs/` has the agent's trajectory and the output of
      the tests: see whether it missed the cause or broke something else.
    - Context gathered before the first turn, with `await environment.exec(...)`, saves turns.

grader:
  entrypoint: coral.harbor:HarborGrader
  timeout: 14400
  direction: maximize
  requires: [docker]
  cases: cases.yaml
  args:
    rules_source: CORAL 0.6.0, commit 0af5127c
    program_file: solve.py
    dataset: swebench-verified@1.0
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
