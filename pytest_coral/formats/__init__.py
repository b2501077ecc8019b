"""The task formats that come with pytest-coral, and the names that another package's needs."""

from pytest_coral.errors import InvalidTaskError
from pytest_coral.hookspecs import hookimpl
from pytest_coral.task_format import TaskFormat
from pytest_coral.tasks.model import Case, Needs, Task

__all__ = ["Case", "InvalidTaskError", "Needs", "Task", "TaskFormat", "hookimpl"]
