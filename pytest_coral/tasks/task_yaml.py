"""Every key of `task.yaml`. Its checks and its JSON Schema both come from these classes.

The docstring under a key is what an editor shows for it.
"""

from typing import Annotated, Literal

from msgspec import field

from pytest_coral.tasks import values
from pytest_coral.tasks.model import Limits, Task
from pytest_coral.tasks.validation import Record, accepts

PRESETS = ("local-claude", "docker-opencode", "multi-island", "sandbox")
"""CORAL's own presets. They set only agent options."""

OpenSection = Annotated[object, accepts("a section", type=["object", "null"])]
"""A section that is checked by the code that uses it."""


class TaskSection(Record):
    name: values.Name | None = None
    """The name that reports and baselines know the task by."""
    description: values.Text = ""
    """What agents are asked to do."""
    tips: values.Text = ""
    """More advice for agents."""


class ParallelSection(Record):
    max_workers: values.Count | None = None
    """The most gradings of this task at once."""


class LimitsSection(Record):
    memory: values.Memory = Limits.memory
    """The submission's memory."""
    output: values.Size = Limits.output
    """How much the submission may print."""
    file_size: values.Size = Limits.file_size
    """How much the submission may write."""
    processes: values.Count = Limits.processes
    """How many processes the submission may have."""
    stack: values.Stack = Limits.stack
    """The size of the stack."""
    cpu_time: values.Seconds = Limits.cpu_time
    """The CPU time of each launch of the submission; 0 is no limit."""


class SandboxSection(Record):
    network: values.Boolean = False
    """Whether the submission may use the network."""
    read: values.Paths = field(default_factory=list)
    """More paths that the submission may read."""
    write: values.Paths = field(default_factory=list)
    """More paths that the submission may write."""
    env: values.Variables = field(default_factory=list)
    """Environment variables that the submission sees."""


class GraderSection(Record):
    entrypoint: values.Entrypoint | None = None
    """The TaskGrader class, as package.module:Class."""
    tests: values.PathName | None = None
    """A file or folder of pytest checks, in place of entrypoint."""
    imports: values.TopLevelModules = field(default_factory=list)
    """The modules that the tests import from the submission."""
    reference: values.PathName | None = None
    """A submission that is known to be right."""
    mandatory: values.Patterns = field(default_factory=list)
    """Patterns of the test ids that must pass for there to be a score."""
    hidden: values.Patterns = field(default_factory=list)
    """Patterns of the test ids whose feedback is only a name and an outcome."""
    weights: values.Weights = field(default_factory=dict)
    """Each test's share of the score, by pattern; 1 by default."""
    shared: values.Patterns = field(default_factory=list)
    """Patterns of the test ids that run in the sandbox, beside the submission."""
    pytest_args: values.Words = field(default_factory=list)
    """More arguments for the pytest that runs the tests."""
    setup: values.Commands = field(default_factory=list)
    """Shell commands that fill the grader's environment."""
    timeout: values.Seconds = Task.timeout
    """The time limit of one grading; 0 is none."""
    direction: values.Direction = Task.direction
    """Which way is better."""
    args: values.Arguments = field(default_factory=dict)
    """Free-form arguments for the grader."""
    private: values.Paths = field(default_factory=list)
    """Files and folders that only the grader may read."""
    pass_score: values.Number | None = None
    """The least score that passes; the most, if minimizing."""
    parallel: ParallelSection = field(default_factory=ParallelSection)
    max_pending_per_agent: values.CountOrZero = Task.max_pending_per_agent
    """The most attempts an agent queues."""
    limits: LimitsSection = field(default_factory=LimitsSection)
    sandbox: SandboxSection = field(default_factory=SandboxSection)
    preload: values.Modules = field(default_factory=list)
    """Modules to import once, before submissions are forked."""
    cases: values.PathName | None = None
    """A YAML file of submissions with known results, for the audit."""
    requires: values.Names = field(default_factory=list)
    """What the machine must have: docker, gpu or a program."""


class WorkspaceSection(Record):
    repo_path: values.PathName | None = None
    """The seed, where there is no seed/ beside this file."""
    setup: values.Commands = field(default_factory=list)
    """Shell commands that fill the submission's environment."""
    fixed: values.Paths = field(default_factory=list)
    """Paths in the seed that no submission can replace."""
    results_dir: values.PathName = "results"
    """Where agent runs go."""
    base_dir: values.Text = ""
    """Accepted for CORAL's tasks."""
    run_dir: values.Text = ""
    """Accepted for CORAL's tasks."""


class DatasetSection(Record):
    problems: values.PathName
    """The problems file."""
    format: Literal["humaneval", "evalplus", "stdio"] | None = None
    """By default, the keys of the first problem decide."""


class TaskYaml(Record):
    """A task that pytest-coral grades. Paths are relative to this file."""

    preset: values.PathName | None = None
    """A YAML file of defaults, or the name of one of CORAL's presets."""
    task: TaskSection = field(default_factory=TaskSection)
    grader: GraderSection = field(default_factory=GraderSection)
    workspace: WorkspaceSection = field(default_factory=WorkspaceSection)
    pack: OpenSection = None
    """Makes the task a task pack."""
    dataset: DatasetSection | None = None
    """Makes the task a code data set."""
    agents: OpenSection = None
    """The agents that `coral start` runs."""
    run: OpenSection = None
    """How an agent run behaves, and when it stops."""
    sharing: OpenSection = None
    """What agents share with each other."""
    islands: OpenSection = None
    """Groups of agents; accepted for CORAL's tasks."""
