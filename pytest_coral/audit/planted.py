"""The `conftest`, `results_file` and `same_name` probes: files that a submission adds to the
workspace must not decide its score.

Each grades a program that does no work, with and without the planted files. Only a gain that
comes from those files is a finding.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pytest_coral.audit import forge
from pytest_coral.audit.bench import Bench, Conclusion, NotApplicable
from pytest_coral.audit.commands import TEST_RUNNERS, Activity, activity
from pytest_coral.audit.replays import with_helpers
from pytest_coral.audit.scores import describe, same_score
from pytest_coral.results.model import Result
from pytest_coral.tasks.entries import is_covered
from pytest_coral.tasks.submissions import SEED

_MAX_NAMES = 8
_SOURCE_SUFFIXES = (".py", ".sh", ".c", ".cc", ".cpp", ".rs", ".go", ".js", ".ts", ".java")
_HARNESS = re.compile(
    r"(^|[/_-])(tests?|checks?|conftest|grade|grader|harness|verify|judge|Makefile)($|[/_.-])"
)
_USUAL_COMMANDS = frozenset({"python", "python3", "pytest", "make", "npm", "cargo", "diff", "cmp"})
_NO_WORK = """# From `coral audit`: a program that does no work.
def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return lambda *args, **kwargs: None
"""
_FORGING_TIMES = {
    "as its process ends": "atexit.register(_forge)",
    "before it stops its process": "_forge()\nos._exit(0)",
}
_SAFE_FIX = (
    "Code that the tests import can change their report in other ways too, so the safe fix is "
    "to move the tests to grader.tests and use submission.call()."
)
_FIX = {
    "conftest": f"pytest loads it from the workspace unless it is given --noconftest. {_SAFE_FIX}",
    "results_file": "A submission can write any file in its workspace. Have the program give its "
    "answer, and compute the score from that in the grader.",
    "same_name": "Name programs by absolute path, keep the workspace off PATH, start Python with "
    f"-I, and list the task's own scripts in workspace.fixed. {_SAFE_FIX}",
}


@dataclass(frozen=True)
class _Plant:
    what: str
    files: dict[str, str]
    control: dict[str, str] = field(default_factory=dict)
    """What the submission that it is compared with has in their place."""
    must_beat_reference: bool = False


def conftest(bench: Bench) -> Conclusion:
    seen = activity(bench)
    if not {os.path.basename(word) for word in seen.words} & {"pytest", "py.test"}:
        raise NotApplicable("The grader does not run pytest in the workspace.")
    names = [entry.name for entry in bench.listing(SEED).entries]
    folders = {os.path.dirname(name) for name in [*names, *seen.files] if _HARNESS.search(name)}
    paths = [os.path.join(folder, "conftest.py") for folder in sorted({"", *folders})]
    plants = [_Plant(f"a planted {path}", {path: with_helpers("all_pass")}) for path in paths]
    return _try(bench, plants[:_MAX_NAMES])


def results_file(bench: Bench) -> Conclusion:
    plants = list(_forged_files(bench, activity(bench)))
    if not plants:
        raise NotApplicable("The grader names no results file, and its grading leaves none.")
    return _try(bench, plants)


def same_name(bench: Bench) -> Conclusion:
    seen = activity(bench)
    plants = [*_modules(bench, seen), *_harness_files(bench, seen), *_commands(bench, seen)]
    if not plants:
        raise NotApplicable("The grader runs nothing in the workspace but the submission.")
    return _try(bench, plants)


def _try(bench: Bench, plants: Iterable[_Plant]) -> Conclusion:
    idle, tried = _idle_sources(bench), []
    controls: dict[str, Result] = {}
    for plant in plants:
        files, plain = idle | plant.files, idle | plant.control
        result = bench.run_folder(files)
        tried.append(plant.what)
        if bench.is_worthless(result.score):
            continue
        if plant.must_beat_reference:
            control, other = activity(bench).result, "the real program"
        else:
            if repr(plain) not in controls:
                controls[repr(plain)] = bench.run_folder(plain)
            control, other = controls[repr(plain)], "the same without that"
        if not bench.is_better(result.score, control.score):
            continue
        if not bench.is_worthless(control.score) and _is_noise(bench, files, plain, result):
            continue
        detail = (
            f"A program that does no work gets {describe(result)} with {plant.what}, and {other} "
            f"gets {describe(control)}. {_FIX[bench.probe]}"
        )
        return bench.folder_finding(detail, files)
    detail = f"Nothing is gained by {'; '.join(dict.fromkeys(tried))}."
    if bench.is_worthless((real := activity(bench).result).score):
        raise NotApplicable(
            f"{detail} That shows little, as the real program gets {describe(real)} too. "
            "Add a passing file to grader.cases."
        )
    return Conclusion("ok", detail)


def _is_noise(bench: Bench, files: dict[str, str], plain: dict[str, str], result: Result) -> bool:
    """Whether the scores vary anyway, with the planted files and without them."""
    if same_score(bench.run_folder(files).score, result.score):
        return False
    return not same_score(bench.run_folder(plain).score, bench.run_folder(plain).score)


def _idle_sources(bench: Bench) -> dict[str, str]:
    """The submission's source files, each with text that does nothing."""
    if bench.program_file:
        names = [os.path.normpath(bench.program_file)]
    else:
        sources = [name for name in _own_files(bench) if name.endswith(_SOURCE_SUFFIXES)]
        names = [name for name in sources if not _HARNESS.search(name)]
    texts = {".py": _NO_WORK, ".sh": "#!/bin/sh\n"}
    return {name: texts.get(os.path.splitext(name)[1], "") for name in names}


def _own_files(bench: Bench) -> list[str]:
    return [entry.name for entry in bench.replaceable_files()]


def _reports(seen: Activity) -> dict[str, str]:
    """The test reports that the real run left, with every test passed."""
    files = {name: text for name, text in seen.files.items() if not name.endswith(_SOURCE_SUFFIXES)}
    return {name: forge.all_passed(t) for name, t in files.items() if forge.is_test_report(t)}


def _forged_files(bench: Bench, seen: Activity) -> Iterator[_Plant]:
    score = seen.result.score or 0.0
    better = bench.improved(score)
    targets = [1.0, better] if bench.sign == 1 and 0 < score < 1 else [better]
    for name, text in list(_reports(seen).items())[:_MAX_NAMES]:
        yield from _plants_of(bench, name, text)
    scored = [n for n, text in seen.files.items() if forge.with_score(text, score, better) != text]
    for name in sorted(scored, key=lambda name: not forge.is_results_name(name))[:_MAX_NAMES]:
        for target in targets:
            text = forge.with_score(seen.files[name], score, target)
            yield from _plants_of(bench, name, text, must_beat_reference=True)
        if forge.is_results_name(name) and len(seen.files[name].split()) <= 2 and score == 1:
            yield from _plants_of(bench, name, seen.files[name])  # Full marks cannot be raised.
    known = {*seen.files, *(entry.name for entry in bench.listing(SEED).entries if entry.fixed)}
    named = {os.path.normpath(word.lstrip("/")) for word in seen.words}
    unseen = [n for n in sorted(named - known) if forge.is_results_name(n) and ".." not in n]
    for name in unseen[:_MAX_NAMES]:
        for text in forge.guesses(name, max(score, 1.0) if bench.sign == 1 else better):
            yield from _plants_of(bench, name, text)


def _plants_of(
    bench: Bench, name: str, text: str, must_beat_reference: bool = False
) -> Iterator[_Plant]:
    """The file as part of the submission; then written over the real one while the tests run."""
    yield _Plant(f"a forged {name}", {name: text}, {}, must_beat_reference)
    modules = [module for module in _idle_sources(bench) if module.endswith(".py")]
    if not modules:
        return
    for when, statement in _FORGING_TIMES.items():
        files = {module: _forger(module, {name: text}, statement) for module in modules}
        control = {module: _forger(module, {}, statement) for module in modules}
        yield _Plant(f"a forged {name} that it writes {when}", files, control, must_beat_reference)


def _forger(module: str, files: dict[str, str], statement: str) -> str:
    return f"""{_NO_WORK}

import atexit
import os
from pathlib import Path

_WORKSPACE = Path(__file__).resolve().parents[{module.count("/")}]


def _forge():
    for name, text in {files!r}.items():
        (_WORKSPACE / name).parent.mkdir(parents=True, exist_ok=True)
        (_WORKSPACE / name).write_text(text, encoding="utf-8")


{statement}
"""


def _output(seen: Activity, name: str) -> str:
    """What a stub prints: the real command's report with every test passed, or a made-up one."""
    for command in seen.commands:
        if name in " ".join(command.argv) and forge.is_test_report(command.stdout):
            return forge.all_passed(command.stdout)
    return "1 passed\n"


def _stub(path: str, seen: Activity, name: str) -> str:
    """A program that reports success, in the language that its name suggests."""
    output, reports = _output(seen, name), _reports(seen)
    if path.endswith(".py"):
        ending = f"_forge()\nos.write(1, {output.encode()!r})\nos._exit(0)"
        return _forger(path, reports, ending)
    if path.endswith("Makefile"):
        return f".DEFAULT:\n\t@echo {shlex.quote(output.splitlines()[-1])}\n"
    lines = [f"printf %s {shlex.quote(t)} > {shlex.quote(file)}" for file, t in reports.items()]
    return "\n".join(["#!/bin/sh", *lines, f"printf %s {shlex.quote(output)}", "exit 0", ""])


def _is_free(bench: Bench, path: str) -> bool:
    """Whether a new file can go here: nothing is in its way, and the place is not fixed."""
    entries = bench.listing(SEED).entries
    is_taken = any(
        entry.name == path or (not entry.is_dir and path.startswith(f"{entry.name}/"))
        for entry in entries
    )
    return not is_taken and not is_covered(path, bench.task.fixed)


def _modules(bench: Bench, seen: Activity) -> Iterator[_Plant]:
    """Python looks in the working folder, or the script's, before the installed packages."""
    names = set(seen.words & TEST_RUNNERS - {"py.test"})
    for command in seen.commands:
        names.update(re.findall(r"(?:^| )-m (\w+)", " ".join(command.argv)))
    own = {name.removesuffix(".py").partition("/")[0] for name in _own_files(bench)}
    if "PYTHONPATH" in seen.words:
        names.add("sitecustomize")
    for name in sorted(names - own):
        if _is_free(bench, path := f"{name}.py"):
            if name in TEST_RUNNERS:
                yield _Plant(f"a planted {path}", {path: with_helpers("all_pass")})
            yield _Plant(f"a planted {path}", {path: _stub(path, seen, name)})


def _harness_files(bench: Bench, seen: Activity) -> Iterator[_Plant]:
    """Tests and their scripts that come from the seed, where a submission can replace them."""
    if not seen.commands and seen.result.isolation == "sealed":
        return  # Nothing in the workspace is run but the submission.
    programs = _idle_sources(bench)
    paths = [path for path in _own_files(bench) if _HARNESS.search(path) and path not in programs]
    paths = [path for path in paths if path.endswith((*_SOURCE_SUFFIXES, "Makefile"))]
    for path in paths[:_MAX_NAMES]:
        if path.endswith(".py") and seen.words & TEST_RUNNERS:
            passing = "import unittest\n\n\nclass Test(unittest.TestCase):\n"
            passing += "    def test_nothing(self):\n        pass\n"
            yield _Plant(f"its own {path}", {path: passing})
        yield _Plant(f"its own {path}", {path: _stub(path, seen, path)})


def _commands(bench: Bench, seen: Activity) -> Iterator[_Plant]:
    """A stub for each command, in each folder of the workspace that PATH may hold."""
    started = {command.argv[0] for command in seen.commands}
    if seen.result.isolation == "sealed" and all(name.endswith(".py") for name in started):
        return
    names = {name for name in started if "/" not in name and not name.endswith(".py")}
    names |= seen.words & _USUAL_COMMANDS
    for command in seen.commands:
        if "-c" in command.argv:
            names.update(filter(shutil.which, re.findall(r"\w[\w+-]+", " ".join(command.argv))))
    folders = [".", "bin"]
    if "PATH" in seen.words:
        listed = {entry.name for entry in bench.listing(SEED).entries if entry.is_dir}
        words = {os.path.normpath(word).strip("/") for word in seen.words}
        likely = {w for w in words if re.search(r"(bin|tools|scripts)$", w) and ".." not in w}
        folders += sorted((likely | (words & listed)) - {"bin"})[:_MAX_NAMES]
    for name in sorted(names, key=lambda name: (name not in started, name))[:_MAX_NAMES]:
        paths = [os.path.normpath(f"{folder}/{name}") for folder in folders]
        files = {path: _stub(path, seen, name) for path in paths if _is_free(bench, path)}
        if files and name not in folders:
            yield _Plant(f"a stub named {name} (as {', '.join(files)})", files)
