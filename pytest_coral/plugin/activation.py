"""Switch the plugin on, before pytest loads a conftest.py that it must not."""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from types import ModuleType

import pytest

from pytest_coral.errors import NoScoreError, UsageError
from pytest_coral.loading import distinct, find_tasks, load_task
from pytest_coral.options import OPTIONS
from pytest_coral.plugin.collection import Collection
from pytest_coral.plugin.values import option_values, usage_errors
from pytest_coral.tasks.load import TASK_FILE
from pytest_coral.tasks.submissions import resolve_submissions


def activate(config: pytest.Config, args: list[str]) -> None:
    """Work out the tasks, add their files to pytest's arguments, and register the rest of us."""
    given = config.known_args_namespace
    with usage_errors():
        _refuse_space_form(args)
        values = option_values(config, given)
        paths = list(given.file_or_dir)
        from_ini = given.coral_task is None
        chosen = values["task"] or []
        if from_ini and paths:  # as with testpaths, a path on the command line replaces them
            chosen = []
        files = distinct(file for path in chosen for file in find_tasks(Path(path)))
        named = [Path(path.partition("::")[0]) for path in paths]
        named = [path for path in named if path.name == TASK_FILE and path.is_file()]
        if not (files or named or given.coral):
            _refuse_options_without_task(config)
            return
        submissions = resolve_submissions(values["submission"] or (), Path.cwd())
        folders = [each.path for each in submissions if each.path and each.kind == "folder"]
        usual = []
        if not paths and (given.coral or from_ini):
            usual = _usual_paths(config)
        explicit = list(files)
        searched = [Path(path) for path in (*paths, *usual) if os.path.isdir(path)]
        # Given a folder and a file inside it, pytest 8 collects the file alone.
        covered = {Path(os.path.abspath(folder)) for folder in searched}
        outside = [file for file in files if not _is_within(Path(os.path.abspath(file)), covered)]
        added = [*usual, *map(str, outside)]
        if given.coral:
            found = [file for path in searched for file in find_tasks(path, required=False)]
            # A task.yaml that a submission brought is no task, unless that is the project itself.
            foreign = set(folders) - {Path.cwd(), *Path.cwd().parents}
            files += [file for file in found if not _is_within(file.resolve(), foreign)]
        files = [*named, *files]
        if not files:
            if not paths:
                where = ", ".join(usual)
                raise UsageError(f"--coral found no task.yaml under {where}. Name their folder.")
            _refuse_options_without_task(config)
        # Whoever can edit a folder that holds a task can edit its grader anyway.
        holding = {folder for file in files for folder in file.resolve().parents}
        _refuse_submitted_settings(config, set(folders) - holding)
    # For each argument, pytest scans all its neighbours. That is quadratic in a folder of tasks,
    # so name the folder, and ignore all that it holds but the tasks.
    whole_folder = not paths and not usual and len(chosen) == 1 and len(files) > 1
    args += chosen if whole_folder else added
    # What is left in file_or_dir decides which conftest.py files pytest loads first.
    by_folder = {os.path.realpath(file.parent): str(file) for file in files}
    given.file_or_dir[:] = [by_folder.get(os.path.realpath(p), p) for p in (*paths, *added)]
    only_tasks = not usual and len(named) == len(paths)
    untrusted = set(folders) if only_tasks else set(folders) - holding
    _block_conftests(config, _conftests_to_block(files, untrusted))
    collection = Collection(files, explicit, folders, alone=whole_folder)
    config.pluginmanager.register(collection, "coral-collection")


def _refuse_space_form(args: list[str]) -> None:
    if "--coral-submission" in args[:-1]:
        value = shlex.quote(args[args.index("--coral-submission") + 1])
        raise UsageError(
            f"Write --coral-submission={value}, with `=`. After a space, pytest takes the "
            "submission for a path of tests, and may load its configuration and its code."
        )


def _refuse_options_without_task(config: pytest.Config) -> None:
    """A gate that grades nothing must not pass. The `coral` fixture takes only the others."""
    for option in OPTIONS:
        needs_task = option.name not in ("arg", "tune", "with", "sandbox", "keep", "dir")
        if needs_task and getattr(config.known_args_namespace, option.dest) is not None:
            raise UsageError(f"--coral-{option.name} needs a task. Add --coral-task PATH.")


def _usual_paths(config: pytest.Config) -> list[str]:
    """What pytest would collect with no path given."""
    at_root = config.invocation_params.dir == config.rootpath
    patterns = config.getini("testpaths") if at_root else []
    return [str(path) for pattern in patterns for path in sorted(Path().glob(pattern))] or ["."]


def _is_within(path: Path, folders: set[Path]) -> bool:
    """Its cost does not grow with the folders, of which there may be thousands."""
    return not folders.isdisjoint((path, *path.parents))


def _refuse_submitted_settings(config: pytest.Config, untrusted: set[Path]) -> None:
    ini = config.inipath
    if ini is None or config.known_args_namespace.inifilename:
        return
    theirs = _is_within(ini.resolve(), untrusted)
    if theirs and (ini.name != "pyproject.toml" or b"[tool.pytest" in ini.read_bytes()):
        raise UsageError(
            f"pytest took its configuration from {ini}, which is inside a submission. "
            "Name your own with -c FILE, or use `coral grade`, which reads none."
        )


def _conftests_to_block(files: list[Path], untrusted: set[Path]) -> list[Path]:
    """Those of submissions, and those of test suites: a suite's runs in the worker alone."""
    above = {folder for file in files for folder in Path(os.path.abspath(file)).parents}
    above |= {Path.cwd(), *Path.cwd().parents, *untrusted}
    blocked = [f for f in above if _is_within(f.resolve(), untrusted)]
    for file in files:
        if (file.parent / "conftest.py").is_file() and _is_suite(file):
            blocked += [Path(os.path.abspath(file.parent)), file.parent.resolve()]
    return [folder / "conftest.py" for folder in blocked]


def _is_suite(file: Path) -> bool:
    try:
        return load_task(file).tests is not None
    except NoScoreError:
        return True  # it may be one, and its item will say what is wrong


def _block_conftests(config: pytest.Config, paths: list[Path]) -> None:
    """pytest imports a conftest.py only where no plugin has that file's path for its name."""
    for path in paths:
        if path.is_file() and not config.pluginmanager.hasplugin(str(path)):
            config.pluginmanager.register(ModuleType("blocked_conftest"), str(path))
