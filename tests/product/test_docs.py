"""The manual's examples run, and its links lead somewhere."""

import re

import pytest

from pytest_coral.options import OPTIONS
from tests.docs import run_page
from tests.project import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    "page",
    [
        "../README.md",
        "tutorial.md",
        "troubleshooting.md",
        "security.md",
        "guides/existing-suites.md",
        "guides/graders.md",
        "guides/many-machines.md",
        "guides/search-loops.md",
        pytest.param("reference/options.md", marks=pytest.mark.needs("git")),
        "reference/python.md",
        "reference/sdk.md",
    ],
)
def test_the_examples_run(project, usable, page):
    usable("require")
    run_page(project, page)


def anchors(page):
    titles = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"`[^`\n]*`", "", page.read_text())
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []


def test_the_readme_lists_every_page_and_the_reference_every_option():
    readme, reference = PAGES[0].read_text(), (REPOSITORY / "docs/reference/options.md").read_text()
    assert [page for page in PAGES[1:] if str(page.relative_to(REPOSITORY)) not in readme] == []
    assert [option for option in OPTIONS if f"`--coral-{option.name}" not in reference] == []
