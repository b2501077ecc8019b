"""Install the real Spaceship Titanic data in this task. SOURCE is one of

- Kaggle's spaceship-titanic.zip, that archive unpacked, or its train.csv. Kaggle keeps its own
  test labels, so a tenth of the rows is held out, the same ones as in CORAL.
- CORAL's task folder, or any folder with train.csv, test.csv and answers.csv.

Example: python prepare.py ~/Downloads/spaceship-titanic.zip
"""

import hashlib
import sys
from pathlib import Path

from pytest_coral.errors import UsageError
from pytest_coral.prepare.install import Prepared, main
from pytest_coral.prepare.source import Source
from pytest_coral.prepare.split import check_apart, shuffled
from pytest_coral.prepare.tables import Column, read_table, write_table

TASK = Path(__file__).resolve().parent
BENCHMARK_SHA256 = "4a82120a5db791b1d5a130b5a71ccbde8b8c343b69b8bf36b31bc64a3ed98afb"

TEXT, NUMBER, FLAG = Column("text"), Column("number"), Column("flag")
ID = {"PassengerId": Column("id", pattern=r"\d+_\d+")}
LABEL = {"Transported": Column("flag", required=True)}
SPENDING = ["RoomService", "FoodCourt", "ShoppingMall", "Spa", "VRDeck"]
FEATURES = {
    **ID,
    "HomePlanet": TEXT,
    "CryoSleep": FLAG,
    "Cabin": TEXT,
    "Destination": TEXT,
    "Age": NUMBER,
    "VIP": FLAG,
    **dict.fromkeys(SPENDING, NUMBER),
    "Name": TEXT,
}


def prepare(path):
    source = Source(path, "train.csv")
    train = read_table(source.need("train.csv"), FEATURES | LABEL)
    if answers := source.find("answers.csv", "answers/test.csv"):
        test = labelled(source.need("test.csv"), answers)
        check_apart(path, *([row["PassengerId"] for row in rows] for rows in (train, test)))
    else:
        rows = shuffled(path, sorted(train, key=lambda row: row["PassengerId"]))
        held_out = -(-len(rows) // 10)
        train, test = rows[held_out:], rows[:held_out]

    digest = hashlib.sha256(write_table([*train, {}, *test], FEATURES | LABEL)).hexdigest()
    if digest == BENCHMARK_SHA256:
        return package(train, test, "The data is Kaggle's, as CORAL split it.", comparable=True)
    return package(train, test, "The data is not CORAL's split, so scores are not comparable.")


def labelled(test_file, answers):
    test = read_table(test_file, FEATURES)
    labels = {row["PassengerId"]: row for row in read_table(answers, ID | LABEL)}
    if odd := sorted(labels.keys() ^ {row["PassengerId"] for row in test}):
        raise UsageError(
            f"{answers.path} and {test_file.path} must list the same passengers, but only one has "
            f"{odd[0]}. Take both from the same split."
        )
    return [row | labels[row["PassengerId"]] for row in test]


def package(train, test, note, comparable=False):
    public = {
        "train.csv": write_table(train, FEATURES | LABEL),
        "test.csv": write_table(test, FEATURES),
        "sample_submission.csv": write_table(
            (row | {"Transported": False} for row in test), ID | LABEL
        ),
    }
    return Prepared(public, "test.csv", write_table(test, FEATURES | LABEL), note, comparable)


if __name__ == "__main__":
    sys.exit(main(TASK, __doc__, prepare))
