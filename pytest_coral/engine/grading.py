"""One grading, from a fresh workspace to the fields of its result."""

from __future__ import annotations

import os
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pytest_coral import hooks
from pytest_coral.engine import variables, verdict
from pytest_coral.engine.folders import Folders
from pytest_coral.engine.installation import Installation, Servers
from pytest_coral.engine.machine import watch_disk
from pytest_coral.engine.names import display_path
from pytest_coral.engine.options import Options
from pytest_coral.engine.output import Output
from pytest_coral.engine.worker import run_worker
from pytest_coral.errors import NoScoreError
from pytest_coral.results.model import REASONS, Check, Result
from pytest_coral.sdk.coral.sandbox.journal import Journal
from pytest_coral.sdk.coral.sandbox.site import Site, usual_paths
from pytest_coral.sdk.coral.worker.job import Job
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.sources import import_roots


@dataclass(frozen=True)
class Grading:
    named: hooks.Run
    task: Task
    judge: hooks.Judge | None
    options: Options
    installation: Installation
    servers: Servers
    folders: Folders
    extras: str | None
    blank: Result
    """The result so far: its names, digests and conditions."""
    args: dict[str, Any]
    attempts: list[dict[str, Any]]
    trace: Callable[[dict[str, Any]], None] | None
    record: bool

    def run(self) -> Result:
        site, output, options = self._site(), Output(self.options.echo), self.options
        program = self.blank.conditions["args"].get("program_file")
        absent = isinstance(program, str) and not (self.folders.workspace / program).exists()
        with watch_disk(self.installation.scratch, self.task, self.folders, self.servers.close):
            if self.judge:
                outcome = self._on_host(self.judge, site, output)
            else:
                outcome = self._in_worker(site, output)
        notes = Journal(site["journal"]).read()
        for event in notes.get("trace", ()) if self.trace else ():
            self._trace(event)
        outcome = verdict.settle(outcome, notes, program if absent else None)
        level = site["policy"]["level"]
        isolation, sandbox = outcome.confinement or (verdict.isolation(notes, level), level)
        logs = self.folders.keep_logs(options.coral_dir)
        usual = usual_paths(site) if level else None
        fields = verdict.tidy(
            {
                "feedback": verdict.advise(outcome, notes, usual, level=level),
                "scores": outcome.scores,
                "metadata": outcome.metadata,
                "checks": [vars(check) for check in outcome.checks],
                "warnings": [
                    *self.blank.warnings,
                    *self.servers.launch.warnings,
                    *outcome.warnings,
                ],
                "output": output.finish(),
            },
            [*self.folders.replacements(logs), (f"{self.task.folder}/", "")],
        )
        fields["checks"] = [Check(**check) for check in fields["checks"]]
        reason = outcome.reason
        return replace(
            self.blank,
            **fields,
            verdict="error" if reason in REASONS["error"] else "failed" if reason else "passed",
            reason=reason,
            score=outcome.score,
            pack_run=outcome.pack_run,
            isolation=isolation,
            sandbox=sandbox,
            logs=display_path(logs) if logs else None,
            workspace=display_path(self.folders.keep_workspace(options.coral_dir))
            if options.keep
            else None,
        )

    def _trace(self, event: dict[str, Any]) -> None:
        if self.trace:
            self.trace(event)

    def _site(self) -> Site:
        folders, python = self.folders, self.installation.environments.submission
        packages = [os.path.normpath(folders.workspace / part) for part in python.in_workspace]
        return Site(
            policy=self.servers.launch.policy,
            python=python.python,
            env=self.installation.env | variables.hash_seed(self.blank.repeat),
            workspace=str(folders.workspace),
            temp=str(folders.submission_temp),
            packages=[*packages, *filter(None, [self.extras])],
            seed=str(self.task.seed) if self.task.seed else None,
            fixed=list(self.task.fixed),
            journal=str(folders.journal),
            shared_read=[str(folders.private), *self.installation.grader_files],
            shared_write=[str(folders.worker_temp), str(folders.logs)],
            inherited={},
            own_folder=False,
            stream=self.options.echo is not None,
            record=self.record,
        )

    def _in_worker(self, site: Site, output: Output) -> hooks.Outcome:
        task, folders, conditions = self.task, self.folders, self.blank.conditions
        assert self.servers.workers
        folders.stage_private(task, self.attempts)
        config = {
            "entrypoint": task.entrypoint or "",
            "setup": list(task.setup),
            "timeout": conditions["timeout"] or 0,
            "args": conditions["args"],
            "private": [str(path) for path in task.private],
            "direction": task.direction,
            "max_pending_per_agent": task.max_pending_per_agent,
            "parallel": {"max_workers": task.max_workers or 1},
        }
        metadata = {"budget_class": "tune" if conditions["tune"] else "real"}
        roots = import_roots(task) if task.entrypoint and not task.setup else ()
        job = Job(
            site=site,
            task={
                "id": task.name,
                "name": task.name,
                "description": task.description,
                "metadata": metadata,
            },
            config=config,
            exact_args=None if self.args == conditions["args"] else repr(self.args),
            tests=str(task.tests) if task.tests else None,
            task_folder=str(task.folder),
            import_roots=[str(root) for root in roots],
            private_dir=str(folders.private),
            logs=str(folders.logs),
            temp=str(folders.worker_temp),
            tune=conditions["tune"],
            check=self.options.check,
            pdb=self.options.pdb,
            trace=self.trace is not None,
        )
        handlers = {
            "trace": self._trace,
            "workspace": lambda _: folders.for_hidden_checks(),
            "requirements": lambda _: self.installation.environments.requirements(folders.listing),
        }
        door, timeout = self.servers.launch.door(), conditions["timeout"]
        return verdict.outcome_of(
            run_worker(
                self.servers.workers,
                door,
                job,
                timeout,
                output,
                handlers,
                self.installation.scratch.tidy,
            )
        )

    def _on_host(self, judge: hooks.Judge, site: Site, output: Output) -> hooks.Outcome:
        from pytest_coral.sdk.coral.errors import GraderUnavailable, SubmissionError
        from pytest_coral.sdk.coral.sandbox.launch import Door
        from pytest_coral.sdk.coral.sandbox.runner import Runner

        folders, conditions = self.folders, self.blank.conditions
        door, timeout = Door(self.servers.launch.door()), conditions["timeout"] or None
        runner = Runner(door, site, timeout=timeout, echo=lambda _, data: output.add(data))
        folders.logs.mkdir(parents=True)
        grading = hooks.Grading(
            run=self.named,
            task=self.task,
            case=self.blank.case,
            args=conditions["args"],
            tune=conditions["tune"],
            timeout=timeout,
            sandbox=self.options.sandbox,
            workspace=folders.workspace,
            temp=folders.worker_temp,
            logs_dir=folders.logs,
            runner=runner,
            trace=self._trace,
        )
        try:
            return judge.judge(grading)
        except (NoScoreError, SubmissionError) as error:
            return hooks.Outcome(reason=error.reason, feedback=str(error))
        except GraderUnavailable as error:
            return hooks.Outcome(reason="unavailable", feedback=str(error))
        except (Exception, SystemExit):  # a pack's own code runs here, and may raise anything
            text = f"Evaluation failed:\n{traceback.format_exc()}"
            return hooks.Outcome(reason="grader", feedback=text)
        finally:
            runner.close()
