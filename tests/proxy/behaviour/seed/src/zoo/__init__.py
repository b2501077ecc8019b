"""A little of everything that a check may meet."""

from zoo.functions import *  # noqa: F403
from zoo.objects import *  # noqa: F403
