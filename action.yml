name: Grade with pytest-coral
description: Grade a submission, and fail when its score is below a threshold or worse than before.
branding:
  icon: check-circle
  color: red

inputs:
  task:
    description: A task's folder, its task.yaml, or a folder of tasks.
    required: true
  submission:
    description: >-
      What to grade, one a line: a file, a folder, a glob, git:REV or git:REV:PATH, each perhaps
      as NAME=SPEC. The default is the task's seed.
  min-score:
    description: The lowest score that passes.
  max-score:
    description: The highest score that passes.
  baseline:
    description: An earlier JSON report. A worse score fails.
  base-revision:
    description: >-
      A git revision. The submission as it was there is graded too, by the same grader, and is
      the baseline.
  tolerance:
    description: How much worse than the baseline a score may be, such as 0.01 or 2%.
  repeat:
    description: Grade this many times, and judge the mean.
  workers:
    description: How many gradings run at once, or auto.
  shard:
    description: Grade one share of the items, as K/N.
  args:
    description: Grader arguments, one KEY=VALUE a line.
  packages:
    description: More packages for the grader and the submission, one a line.
  sandbox:
    description: require, auto, landlock or off.
    default: require
  allow-user-namespaces:
    description: >-
      With true, lift Ubuntu's restriction on user namespaces, by sudo and for the rest of the
      job, so that the stronger sandbox can be used.
    default: "false"
  python:
    description: The Python, 3.11 or later, to grade with.
    default: python3

outputs:
  score:
    description: The score; of several submissions, the best. Empty if there is none, or several tasks.
    value: ${{ steps.grade.outputs.score }}
  verdict:
    description: passed, failed or error.
    value: ${{ steps.grade.outputs.verdict }}
  report:
    description: The path of the JSON report.
    value: ${{ steps.grade.outputs.report }}
  html:
    description: The path of the HTML report.
    value: ${{ steps.grade.outputs.html }}

runs:
  using: composite
  steps:
    - name: Allow user namespaces
      if: inputs.allow-user-namespaces == 'true'
      shell: bash
      run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

    - name: Install pytest-coral
      id: install
      shell: bash
      env:
        CORAL_PYTHON: ${{ inputs.python }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"

    # Inputs travel as variables, so that no shell ever reads them.
    - name: Grade
      id: grade
      shell: bash
      env:
        CORAL_PYTHON: ${{ steps.install.outputs.python }}
        CORAL_INPUTS: ${{ toJSON(inputs) }}
      run: '"$CORAL_PYTHON" -I -m pytest_coral.cli._action'
