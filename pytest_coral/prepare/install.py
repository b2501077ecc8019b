"""Replace a task's data and answers together, or not at all."""

from __future__ import annotations

import argparse
import hashlib
import json
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pytest_coral.engine import locks
from pytest_coral.engine.signals import on_signals
from pytest_coral.errors import CoralError, UsageError
from pytest_coral.tasks.files import remove_tree

_DRAFT = ".preparing-"


@dataclass(frozen=True)
class Prepared:
    """Everything to install. Only a benchmark's own split is `comparable` with its scores."""

    public: Mapping[str, bytes]
    """The files of `seed/data`, by name."""
    answers_name: str
    answers: bytes
    note: str
    """One sentence on what the data is, which every feedback repeats."""
    comparable: bool = False


def main(task: Path, description: str, prepare: Callable[[Path], Prepared]) -> int:
    """The command line of a `prepare.py`. The status is 2 where nothing could be installed."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", type=Path, help="a folder, a zip archive or a file")
    source = parser.parse_args().source
    try:
        prepared = prepare(source)
        install(task, prepared)
    except CoralError as error:
        print(f"{parser.prog}: {error}\nThe task is unchanged.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"{parser.prog}: interrupted. No data was half replaced.", file=sys.stderr)
        return 130
    print(f"Installed in {task}. {prepared.note}")
    return 0


def install(task: Path, prepared: Prepared) -> None:
    """Write `seed/data` and `answers` in a temporary folder, then swap both in.

    Two folders cannot be swapped in one step, so `about.json` names the answers that go with
    the data. If the machine stops in between, the grader sees that, and gives no score.
    """
    about = {
        "schema": 1,
        "note": prepared.note,
        "comparable": prepared.comparable,
        "answers_sha256": hashlib.sha256(prepared.answers).hexdigest(),
    }
    public = {**prepared.public, "about.json": f"{json.dumps(about, indent=2)}\n".encode()}
    folders = {"seed/data": public, "answers": {prepared.answers_name: prepared.answers}}
    try:
        with ExitStack() as stack:
            stack.callback(locks.release, locks.take(task))
            stack.enter_context(uninterrupted())
            abandoned = list(task.glob(f"{_DRAFT}*"))
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix=_DRAFT, dir=task))
            moves = []
            for place, files in folders.items():
                target, new = task / place, Path(scratch, Path(place).name)
                new.mkdir()
                for name, data in files.items():
                    (new / name).write_bytes(data)
                if target.exists():
                    moves.append((target, new.with_suffix(".old")))
                moves.append((new, target))
            _move_all(moves)
            for draft in abandoned:
                remove_tree(draft)
    except OSError as error:
        raise UsageError(
            f"{task}: cannot write the data here: {error.strerror}. "
            "Check the folder's permissions and the free space."
        ) from None


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    with ExitStack() as undo:
        for source, target in moves:
            source.rename(target)
            undo.callback(target.rename, source)
        undo.pop_all()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Delay Ctrl-C and other stop signals. A signal mask would not cover NumPy's threads."""
    arrived: list[int] = []
    try:
        with on_signals(lambda number, _: arrived.append(number)):
            yield
    finally:
        if arrived:
            signal.raise_signal(arrived[0])
