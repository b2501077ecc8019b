"""Install the real OpenVaccine data in this task. SOURCE is one of

- Kaggle's stanford-covid-vaccine.zip, that archive unpacked, or its train.json. A tenth of the
  molecules is held out, drawn from those that pass SN_filter.
- CORAL's task folder, or any folder with train.json, test.json and answers.csv. Without
  train.json, the task keeps the training data that it has.

Example: python prepare.py ~/Downloads/stanford-covid-vaccine.zip
"""

import hashlib
import json
import math
import sys
from pathlib import Path

from pytest_coral.errors import UsageError
from pytest_coral.prepare.install import Prepared, main
from pytest_coral.prepare.source import Source
from pytest_coral.prepare.split import check_apart, shuffled
from pytest_coral.prepare.tables import Column, read_table, write_table

TASK = Path(__file__).resolve().parent
BENCHMARK_SHA256 = "4222a65a227e31d0c99e20d29a809d2b993b52c2fbb583e7dbb6f93e73610e14"
BENCHMARK_TRAINING_MOLECULES = 2160

STRINGS = ["sequence", "structure", "predicted_loop_type"]
PUBLIC = {"id": str, **dict.fromkeys(STRINGS, str), "seq_length": int, "seq_scored": int}
TARGETS = ["reactivity", "deg_Mg_pH10", "deg_pH10", "deg_Mg_50C", "deg_50C"]
LABELLED = {**PUBLIC, "SN_filter": int | float, **dict.fromkeys(TARGETS, list)}
KEY = {
    "id_seqpos": Column("id"),
    **dict.fromkeys(TARGETS, Column("number")),
    "keep": Column("flag", required=True),
}


def prepare(path):
    source = Source(path, "train.json")
    kept_training = False
    if answers := source.find("answers.csv", "answers/test.csv"):
        test = labelled(read_molecules(source.need("test.json"), PUBLIC), answers)
        kept_training = not source.find("train.json")
        training = Source(TASK / "seed" / "data", "train.json") if kept_training else source
        train = read_molecules(training.need("train.json"), LABELLED)
        check_apart(path, *([molecule["id"] for molecule in each] for each in (train, test)))
    else:
        molecules = read_molecules(source.need("train.json"), LABELLED)
        clean = [molecule["id"] for molecule in molecules if molecule["SN_filter"] > 0]
        held_out = set(shuffled(path, clean)[: len(molecules) // 10])
        train = [molecule for molecule in molecules if molecule["id"] not in held_out]
        test = [molecule for molecule in molecules if molecule["id"] in held_out]

    digest = hashlib.sha256(write_table(key_rows(test), KEY)).hexdigest()
    if digest != BENCHMARK_SHA256:
        return package(train, test, "The data is not CORAL's split, so scores are not comparable.")
    if len(train) != BENCHMARK_TRAINING_MOLECULES:
        kind = "the sample or set that the task already had" if kept_training else "not CORAL's"
        note = f"The test data is CORAL's, but the training data is {kind}, so scores are not"
        return package(train, test, f"{note} comparable.")
    return package(train, test, "The data is Kaggle's, as CORAL split it.", comparable=True)


def read_molecules(file, fields):
    molecules = {}
    for number, line in enumerate(file.text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            molecule = json.loads(line)
            check_molecule(molecule, fields)
            if molecules.setdefault(molecule["id"], molecule) is not molecule:
                raise ValueError(f"the id {molecule['id']} is on an earlier line too")
        except (ValueError, RecursionError) as error:
            cause = "this is not whole JSON" if isinstance(error, json.JSONDecodeError) else error
            raise UsageError(
                f"{file.path}:{number}: {cause}. Each line must be one "
                "molecule as a JSON object, as in the published file."
            ) from None
    if not molecules:
        raise UsageError(f"{file.path}: the file is empty. Download it again.")
    return list(molecules.values())


def check_molecule(molecule, fields):
    for name, kind in fields.items():
        if not isinstance(molecule, dict) or not isinstance(molecule.get(name), kind):
            raise ValueError(f"{name} is missing or of the wrong type")
        if kind is list and not all(
            isinstance(value, int | float) and math.isfinite(value) for value in molecule[name]
        ):
            raise ValueError(f"{name} holds something other than finite numbers")
    if not 0 < molecule["seq_scored"] <= molecule["seq_length"]:
        raise ValueError("seq_scored must be from 1 to seq_length")
    for name in (name for name in fields if name in STRINGS + TARGETS):
        length = molecule["seq_length" if name in STRINGS else "seq_scored"]
        if len(molecule[name]) != length:
            raise ValueError(f"{name} has {len(molecule[name])} items, not {length}")


def labelled(molecules, answers):
    """The test molecules with their targets, which the answers give one base a row."""
    key = {row["id_seqpos"]: row for row in read_table(answers, KEY)}

    def refuse(at, cause):
        return UsageError(f"{answers.path}: {at} {cause}. Take it and test.json from one split.")

    for molecule in molecules:
        molecule |= {name: [] for name in TARGETS}
        for position in range(molecule["seq_length"]):
            at, scored = f"{molecule['id']}_{position}", position < molecule["seq_scored"]
            if (row := key.pop(at, None)) is None:
                raise refuse(at, "has no row")
            if row["keep"] != str(scored):
                raise refuse(at, f"must have keep = {scored}, to agree with seq_scored")
            for name in TARGETS if scored else ():
                if not row[name]:
                    raise refuse(at, f"has no {name}")
                molecule[name].append(float(row[name]))
    if key:
        raise refuse(next(iter(key)), "is no base of a test molecule")
    return molecules


def key_rows(molecules):
    for molecule in molecules:
        for position in range(molecule["seq_length"]):
            keep = position < molecule["seq_scored"]
            values = {name: float(molecule[name][position]) if keep else "" for name in TARGETS}
            yield {"id_seqpos": f"{molecule['id']}_{position}", **values, "keep": keep}


def json_lines(molecules):
    numbered = ({"index": i, **molecule} | {"index": i} for i, molecule in enumerate(molecules))
    return "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in numbered).encode()


def package(train, test, note, comparable=False):
    zeros = (row | dict.fromkeys(TARGETS, 0.0) for row in key_rows(test))
    public = {
        "train.json": json_lines(train),
        "test.json": json_lines({name: molecule[name] for name in PUBLIC} for molecule in test),
        "sample_submission.csv": write_table(zeros, ["id_seqpos", *TARGETS]),
    }
    return Prepared(public, "test.csv", write_table(key_rows(test), KEY), note, comparable)


if __name__ == "__main__":
    sys.exit(main(TASK, __doc__, prepare))
