"""`python -m pytest_coral` is the `coral` command."""

import sys

from pytest_coral.cli import main

sys.exit(main())
