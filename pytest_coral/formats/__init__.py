"""The task formats that come with pytest-coral, and the names that another package's needs."""

from pytest_coral.errors import InvalidTaskError
from pytest_coral.hookspecs import hookimpl
from pytest_coral.task_format import Graded, ProbeResult, Summary, TaskFormat
from pytest_coral.tasks.model import Case, Limits, Needs, SandboxSettings, SuiteKeys, Task
from pytest_coral.tasks.submissions import Submission

__all__ = [
    "Case",
    "Graded",
    "InvalidTaskError",
    "Limits",
    "Needs",
    "ProbeResult",
    "SandboxSettings",
    "Submission",
    "SuiteKeys",
    "Summary",
    "Task",
    "TaskFormat",
    "hookimpl",
]
