"""Turn a request into the job that a worker gets."""

from __future__ import annotations

import json
import os
from typing import Literal

from pytest_coral.engine import variables
from pytest_coral.engine.folders import GradingFolders
from pytest_coral.engine.installation import Installation
from pytest_coral.engine.request import Request
from pytest_coral.engine.servers import Servers
from pytest_coral.sdk.coral.sandbox.paths import SandboxPaths
from pytest_coral.sdk.coral.suite.settings import SuiteSettings
from pytest_coral.sdk.coral.worker.job import Job
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.sources import import_roots


def make_job(
    request: Request,
    installation: Installation,
    servers: Servers,
    folders: GradingFolders,
    packages: str | None,
) -> Job:
    """`packages` is the folder of the submission's own packages."""
    task, options = request.task, request.options
    python = installation.environments.submission
    editable = [
        os.path.normpath(os.path.join(folders.workspace, part)) for part in python.in_workspace
    ]
    paths = SandboxPaths(
        policy=servers.launch.policy,
        python=python.python,
        env=installation.env | variables.hash_seed(request.repeat),
        workspace=folders.workspace,
        temp=folders.submission_temp,
        packages=[*editable, *filter(None, [packages])],
        seed=str(task.seed) if task.seed else None,
        fixed=list(task.fixed),
        journal=folders.journal,
        shared_read=[folders.private, *installation.grader_files],
        shared_write=[folders.worker_temp, folders.logs],
        inherited={},
        own_folder=False,
        stream=installation.printers.output is not None,
        trace_stdout=options.trace_stdout,
    )
    args_survive_json = json.loads(json.dumps(request.args)) == request.args
    needs_roots = task.entrypoint and not task.setup
    return Job(
        paths=paths,
        id=request.id,
        repeat=request.repeat,
        case=request.case_name,
        case_digest=request.case.digest if request.case else None,
        task={
            "id": task.name,
            "name": task.name,
            "description": task.description,
            "metadata": {"budget_class": "tune" if options.tune else "real"},
        },
        config={
            "entrypoint": task.entrypoint or "",
            "setup": list(task.setup),
            "timeout": request.timeout,
            "args": request.args,
            "private": [str(path) for path in task.private],
            "direction": task.direction,
            "max_pending_per_agent": task.max_pending_per_agent,
            "parallel": {"max_workers": task.max_workers or 1},
        },
        exact_args=None if args_survive_json else repr(request.args),
        deadline=task.grader.deadline(request.timeout),
        runner_timeout=request.timeout if task.grader.times_submission else None,
        sandbox=options.sandbox,
        submitted_packages=request.needs.submitted_packages,
        tests=str(task.tests) if task.tests else None,
        suite=SuiteSettings(
            imports=list(task.suite.imports),
            mandatory=list(task.suite.mandatory),
            hidden=list(task.suite.hidden),
            weights=list(task.suite.weights),
            shared=list(task.suite.shared),
            pytest_args=list(task.suite.pytest_args),
            not_tests=_not_tests(task),
            # Spinning would count against the submission's CPU time.
            spin=installation.has_spare_cores and not task.limits.cpu_time,
            is_reference=False,
            reference=None,
        ),
        task_folder=str(task.folder),
        cwd=os.getcwd() if task.grader.in_host_python else folders.workspace,
        import_roots=list(map(str, import_roots(task))) if needs_roots else [],
        private_dir=folders.private,
        logs=folders.logs,
        temp=folders.worker_temp,
        bytecode_folder=f"{installation.temp.path}/bytecode",
        tune=options.tune,
        check=options.check,
        pdb=options.pdb,
        trace=False,
        stay=_when_to_stay(request, servers),
    )


def _when_to_stay(
    request: Request, servers: Servers
) -> Literal["for_same_case", "if_stateless"] | None:
    if request.options.pdb:
        return None
    if request.task.grader.reuses_worker:
        return "for_same_case"
    return None if servers.workers.is_stateful else "if_stateless"


def _not_tests(task: Task) -> list[str]:
    if not (task.tests and (task.suite.imports or task.suite.reference)):
        return []
    solutions = filter(None, [task.seed, task.suite.reference])
    return [str(path) for path in solutions if not task.tests.is_relative_to(path)]
