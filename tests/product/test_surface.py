"""The names that programs written against a release rely on.

Every line of surface.txt must go on holding. `python -m tests.product.test_surface` adds new ones.
"""

import argparse
import dataclasses
import inspect
import json
from importlib import import_module
from pathlib import Path

import pytest_coral
from pytest_coral import cli, hookspecs
from pytest_coral.agents.dashboard import app as dashboard
from pytest_coral.options import OPTIONS
from pytest_coral.sdk.coral.suite.fixtures import Fixtures
from pytest_coral.sdk.coral.suite.marks import MARKS
from pytest_coral.tasks.schema import task_schema
from tests.project import REPOSITORY

RECORD = Path(__file__).with_name("surface.txt")
SDK = ["grader", "types", "config", "testing", "hub.attempts", "tiers", "datasets"]
MORE = ["hooks:Run", "plugin.fixtures:Coral"]


def describe(name, thing):
    yield name
    if inspect.isfunction(thing):
        for place, parameter in enumerate(inspect.signature(thing).parameters.values()):
            where = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else place
            yield f"{name}({where}: {parameter.name})"
    elif inspect.isclass(thing):
        if dataclasses.is_dataclass(thing):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(thing))
        for base in thing.__mro__:
            for key, member in vars(base).items() if "coral" in base.__module__ else ():
                if not key.startswith("_"):
                    yield from describe(f"{name}.{key}", member)


def python_names():
    modules = {
        "pytest_coral": pytest_coral,
        "formats": import_module("pytest_coral.formats"),
        "packs": import_module("pytest_coral.packs"),
    }
    modules |= {f"coral.{name}": import_module(f"pytest_coral.sdk.coral.{name}") for name in SDK}
    for prefix, module in modules.items():
        own = [
            k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        for name in getattr(module, "__all__", [key for key in own if key[0] != "_"]):
            yield from describe(f"python {prefix}.{name}", getattr(module, name))
    for module, name in (text.split(":") for text in MORE):
        yield from describe(
            f"python {name}", getattr(import_module(f"pytest_coral.{module}"), name)
        )
    for specs in (hookspecs.ObserverSpecs, hookspecs.ExtensionSpecs):
        yield from list(describe("hook", specs))[1:]


def flags(prefix, parser):
    yield prefix
    for action in parser._actions:
        yield from (
            f"{prefix} {flag}" for flag in action.option_strings if flag not in ("-h", "--help")
        )
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from flags(f"{prefix} {name}", inner)


def keys(prefix, schema, root):
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    for name, inner in schema.get("properties", {}).items():
        yield f"{prefix}{name}"
        yield from keys(f"{prefix}{name}.", inner, root)
    for inner in (schema.get("items"), *schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from keys(prefix, inner, root)


def surface():
    yield from python_names()
    yield from (f"fixture {name}" for name in vars(Fixtures) if not name.startswith("_"))
    yield from (f"mark {name}" for name in MARKS)
    yield from (f"pytest --coral-{option.name}" for option in OPTIONS)
    yield from (f"ini {option.ini}" for option in OPTIONS if option.ini)
    for name in (name for group in cli.COMMANDS.values() for name in group):
        parser = argparse.ArgumentParser()
        import_module(f"pytest_coral.cli.{name}").configure(parser)
        yield from flags(f"command {name}", parser)
    report = json.loads((REPOSITORY / "docs/schemas/report.schema.json").read_text())
    yield from keys("task.yaml ", task_schema(), task_schema())
    yield from keys("json ", report, report)
    action = import_module("yaml").safe_load((REPOSITORY / "action.yml").read_text())
    yield from (f"action {part}.{name}" for part in ("inputs", "outputs") for name in action[part])
    yield from (f"route {route.path}" for route in dashboard.make_app(None, []).routes)


def test_nothing_is_lost_and_all_is_listed():
    now, recorded = set(surface()), set(RECORD.read_text().splitlines())
    assert recorded - now == set(), "these were released, and must go on working"
    assert now - recorded == set(), "run `python -m tests.product.test_surface`"


if __name__ == "__main__":
    earlier = RECORD.read_text().splitlines() if RECORD.exists() else []
    RECORD.write_text("".join(f"{line}\n" for line in sorted({*earlier, *surface()})))
