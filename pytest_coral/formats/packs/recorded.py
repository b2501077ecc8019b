"""Reads runs that another harness recorded, as plain actions or as OpenAI chat messages."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from msgspec import Struct

from pytest_coral.errors import InvalidTaskError, UsageError
from pytest_coral.formats.packs import jsonl
from pytest_coral.formats.packs.actions import REPLY, Action
from pytest_coral.formats.packs.fields import Field, Identifier
from pytest_coral.formats.packs.model import Call, Pack
from pytest_coral.tasks.files import decode_text

_ACTION_KEYS = ("agent_actions", "actions", "events")
_MESSAGE_KEYS = ("messages", "traj")
_NAME_KEYS = ("action", "name", "tool")
_ARGUMENT_KEYS = ("arguments", "kwargs", "args", "input", "parameters")
_OTHER_KEYS_OF_A_CALL = (*_NAME_KEYS, "id", "type", "function", "result", "output")
_RECORDS_LOST = "that call is not among its actions"
_AGENT_KEYS = ("agent", "submission", "model")
_UNFINISHED = (None, "", "error", "interrupted", "max_steps", "timeout")
_SPANS_LINES = re.compile(r"\s*(?:\[(?=\s*\{)|(?=\{[ \t]*\n[ \t]+\"))")
_NEXT_VALUE = re.compile(r"[^\s,\]]")
_ROLES = ("assistant", "developer", "function", "system", "tool", "user")


@dataclass
class Recorded:
    """One run. Where it has a `problem`, it cannot be graded, and its names are best guesses."""

    place: str
    agent: str
    task_id: str | None
    run_id: str | None = None
    calls: tuple[Call, ...] = ()
    out_of_steps: bool = False
    """It used every step that the pack gives, and had not finished."""
    problem: str | None = None
    is_unclear: bool = False
    """Whether its agent may have caused the problem, as by stalling."""


class _Summary(Struct):
    """What a harness says about a run, beside its steps. Any other key is ignored."""

    run_id: Identifier | None = None
    complete: bool | None = None
    info: object = None


def read_runs(path: Path, pack: Pack) -> list[Recorded]:
    """Read a JSONL file, or a JSON list. One run's fault never costs the others their grades."""
    try:
        # A file that was cut off may end inside a character. That spoils only its last line.
        text = decode_text(path.read_bytes(), path, may_be_cut=True)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    runs = [_read_run(path, line, piece, pack) for line, piece in _pieces(text)]
    if not runs:
        raise UsageError(f"{path} holds no runs. Give a file with one JSON object a line.")
    # A damaged line belongs with the others where they all name one agent.
    named = {run.agent for run in runs if run.agent}
    usual = named.pop() if len(named) == 1 else path.stem
    for run in runs:
        if not run.agent:
            run.agent = usual if run.problem else path.stem
    return runs


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """Each run's text, with its first line: of JSONL, of a JSON list, or of indented objects."""
    start = _SPANS_LINES.match(text)
    if not start:
        yield from jsonl.numbered_lines(text)
        return
    position, line, counted = start.end(), 1, 0
    while found := _NEXT_VALUE.search(text, position):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            _, position = json.JSONDecoder().raw_decode(text, found.start())
        except (ValueError, RecursionError):
            position = len(text)  # Nothing says where the next run starts, so the rest is one.
        yield line, text[found.start() : position]


def _read_run(path: Path, number: int, text: str, pack: Pack) -> Recorded:
    place = f"{path}:{number}"
    try:
        document = jsonl.parse_line(path, number, text, strict=False)
    except InvalidTaskError as error:
        agent, task_id = _salvage(text, "agent") or "", _salvage(text, "task_id")
        # Whole JSON can hold arguments that Python refuses, such as a very long number.
        is_whole = not isinstance(error.__context__, json.JSONDecodeError)
        problem = f"{error} The run may have been cut short."
        return Recorded(place, agent, task_id, problem=problem, is_unclear=is_whole)
    run, field = Recorded(place, "", None), Field.root(document)
    try:
        field.mapping()
        agents = (field[key].text() for key in _AGENT_KEYS if isinstance(field[key].value, str))
        run.agent = next(agents, "")
        run.task_id = field["task_id"].identifier()
        field["task_id"].one_of("task", pack.tasks)
        summary = field.read(_Summary)
        run.calls, sign = _calls(field, pack)
        if summary.complete:
            sign = None
        sign = _sign_of_cut(field, summary, run.calls, pack) or sign
        # Its harness stopped it where this pack would have: that is a failure, not missing data.
        run.out_of_steps = bool(sign) and len(run.calls) >= pack.max_steps
        if sign and not run.out_of_steps:
            # An agent can stall or crash its harness, but cannot interrupt it or lose its records.
            was_interrupted = field["ended_by"].value == "interrupted"
            run.is_unclear = not (was_interrupted or sign.endswith(_RECORDS_LOST))
            raise field.error(f"this run was cut short: {sign}. Record it again.")
        run.run_id = summary.run_id
    except InvalidTaskError as error:
        run.problem = str(error)
        run.is_unclear |= error.is_unclear
    return run


def _salvage(line: str, key: str) -> str | None:
    found = re.search(rf'"{key}"\s*:\s*(?:"([^"\\]+)"|(\d+)\s*[,}}])', line)
    if found is None:
        return None
    return found[1] or found[2]


def _calls(run: Field, pack: Pack) -> tuple[tuple[Call, ...], str | None]:
    """The run's calls, and any sign in their form that more were to come."""
    actions, messages = _first(run, *_ACTION_KEYS), _first(run, *_MESSAGE_KEYS)
    if actions.given and (actions.entries() or not messages.given):
        return tuple(_call_in(entry, pack) for entry in actions.entries()), None
    if not messages.given:
        raise run.error("this run has neither `actions` nor `messages`. Add what the agent did.")
    entries = messages.entries()
    roles = list(map(_role, entries))
    calls = tuple(_chat_calls(entries, pack))
    if "assistant" not in roles:
        return calls, "it has no message from the assistant"
    last = calls and pack.names.actions.get(calls[-1].action)
    if _awaits_results(entries) and not (last and last.ends_run):
        return calls, "its last tool call has no result"
    return calls, None


def _sign_of_cut(run: Field, summary: _Summary, calls: tuple[Call, ...], pack: Pack) -> str | None:
    """What the harness itself noted about a run that did not finish."""
    # Here a null means something: the run never ended.
    ended_by = run["ended_by"].value if "ended_by" in run.mapping() else "agent"
    info = summary.info
    if summary.complete is False:
        return "`complete` is false"
    if ended_by in _UNFINISHED:
        return f"`ended_by` is {json.dumps(ended_by)}"
    if ended_by in list(pack.names.actions) and all(call.action != ended_by for call in calls):
        return f"it ended by {ended_by}, but {_RECORDS_LOST}"
    if isinstance(info, dict) and (info.get("error") or info.get("reward_info", True) is None):
        return "its `info` has an error, or no `reward_info`"
    return None


def _first(field: Field, *keys: str) -> Field:
    """The first of these keys that has a value."""
    return next((field[key] for key in keys if field[key].given), field[keys[0]])


def _call_in(entry: Field, pack: Pack, around: Field | None = None) -> Call:
    """A call whose arguments are somewhere else would be replayed with none, and fail unfairly."""
    call = _plain_call(entry)
    action = pack.names.actions.get(call.action)
    if action is None or call.arguments not in ("", "{}"):
        return call
    others = {**(around.mapping() if around else {}), **entry.mapping()}
    for key, field in others.items():
        if key not in _OTHER_KEYS_OF_A_CALL and _may_be_arguments(key, field.value, action):
            error = field.error("arguments are not read from here. Put them in `arguments`.")
            error.is_unclear = True  # a harness may record a call just as the model wrote it
            raise error
    return call


def _may_be_arguments(key: str, value: object, action: Action) -> bool:
    names = action.parameters["properties"].keys()
    if key in names:
        return True
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict):
        return bool(value) and value.keys() <= names
    return isinstance(value, list) and 0 < len(action.parameters["required"]) <= len(value)


def _plain_call(entry: Field) -> Call:
    arguments = _first(entry, *_ARGUMENT_KEYS)
    name = _first(entry, *_NAME_KEYS)
    is_from_model = entry.given and entry.keys[-1] in ("function", "function_call")
    if entry.mapping().keys().isdisjoint(_NAME_KEYS) and not is_from_model:
        raise name.expected("text")
    # Whatever the model chose is replayed as text, and refused there if it is wrong.
    return Call(_as_text(name), _as_text(arguments))


def _as_text(field: Field) -> str:
    if isinstance(field.value, str | None):
        return field.value or ""
    try:
        return json.dumps(field.value)
    except RecursionError:
        return "(nested too deeply)"


def _role(message: Field) -> str:
    message.mapping()
    return message["role"].one_of("role", _ROLES)


def _tool_calls(message: Field) -> list[Field]:
    calls = message["tool_calls"].entries()
    for call in calls:
        call.mapping()
    return calls


def _results_after(messages: list[Field], index: int) -> list[object]:
    """The ids that the tool messages straight after this one answer."""
    results = takewhile(lambda message: _role(message) == "tool", messages[index + 1 :])
    return [message["tool_call_id"].value for message in results]


def _awaits_results(messages: list[Field]) -> bool:
    index = max(n for n, message in enumerate(messages) if _role(message) != "tool")
    wanted = len(_tool_calls(messages[index])) or messages[index]["function_call"].given
    return len(messages) - index - 1 < wanted


def _chat_calls(messages: list[Field], pack: Pack) -> Iterator[Call]:
    for index, message in enumerate(messages):
        if _role(message) != "assistant":
            continue
        if calls := _tool_calls(message):
            # A harness that answered only some of a message's calls did not run the others.
            answered = _results_after(messages, index)
            ran = [call for call in calls if call["id"].given and call["id"].value in answered]
            for call in ran if 0 < len(ran) == len(answered) else calls:
                yield _call_in(call["function"], pack, around=call)
        elif message["function_call"].given:
            yield _call_in(message["function_call"], pack)
        elif text := _text(message["content"]):
            yield Call(REPLY, {"content": text})


def _text(content: Field) -> str:
    if isinstance(content.value, str):
        return content.value
    texts = []
    for part in content.entries():
        part.mapping()
        # Skipping a part that is a tool call, as other APIs send them, would grade less
        # than the agent did.
        kind = part["type"].one_of("type of content", ("text", "refusal", "thinking", "reasoning"))
        if kind in ("text", "refusal") and isinstance(text := part[kind].value, str):
            texts.append(text)
    return "".join(texts)
