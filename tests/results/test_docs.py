"""The pages on results say what the product does."""

import re

import pytest

from tests.docs import run_page
from tests.project import REPOSITORY
from tests.results.samples import schema


@pytest.mark.parametrize(
    "page", [pytest.param("guides/results.md", marks=pytest.mark.peers), "reference/json.md"]
)
def test_the_examples_run(project, page):
    run_page(project, page)


def test_the_reference_names_every_field_of_the_schema():
    page = (REPOSITORY / "docs/reference/json.md").read_text()
    shapes = [schema(), *schema()["$defs"].values()]
    fields = {name for shape in shapes for name in shape["properties"]}
    assert fields - set(re.findall(r"`(\w+)`", page)) == set()
