#!/usr/bin/env bash
# Install this very checkout of pytest-coral, in an environment of its own.
set -euo pipefail

environment="$RUNNER_TEMP/pytest-coral"
# The workspace may hold a pull request's files, which Python and pip must not import or obey.
cd "$RUNNER_TEMP"
if ! "$CORAL_PYTHON" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
  echo "::error title=coral::Python 3.11 or later is needed. Run actions/setup-python first."
  exit 2
fi
"$CORAL_PYTHON" -I -m venv "$environment"
"$environment/bin/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
echo "python=$environment/bin/python" >> "$GITHUB_OUTPUT"
