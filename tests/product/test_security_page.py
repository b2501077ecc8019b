"""Every statement of docs/security.md names its tests, in a comment that follows it."""

import re

from tests.project import REPOSITORY

PAGE = (REPOSITORY / "docs/security.md").read_text()
COMMENT = re.compile(r"<!-- (.*?) -->")


def statements(page):
    """The paragraphs, list items and table rows, without code, titles and the tables' heads."""
    page = re.sub(r"^```.*?^```$", "", page, flags=re.M | re.S)
    page = re.sub(r"^#.*|^\|.*\n\|---.*", "", page, flags=re.M)
    parts = re.split(r"\n\n|\n(?=- |\| )", page)
    return [part.strip() for part in parts if COMMENT.sub("", part).strip()]


def unsupported(page, known):
    """The statements that name no test, or one that does not exist."""
    found = []
    for statement in statements(page):
        comment = " ".join(COMMENT.findall(statement))
        names = set(comment.split())
        if not comment.startswith("untestable: ") and not (names and names <= known):
            found.append((statement[:60], sorted(names - known)))
    return found


def test_each_statement_names_tests_that_exist():
    sources = (file.read_text() for file in (REPOSITORY / "tests").rglob("test_*.py"))
    known = {name for text in sources for name in re.findall(r"^def (test_\w+)", text, re.M)}
    assert unsupported(PAGE, known) == []


def test_only_what_is_not_promised_may_be_untestable():
    promises, title, _ = PAGE.partition("## What is not")
    assert title and "untestable" not in promises


def test_a_statement_with_no_test_is_noticed():
    page = "# T\n\nOne. <!-- test_a -->\n\n- Two.\n- Three. <!-- test_gone -->"
    page += "\n\n| a |\n|---|\n| Four |"
    assert [text[:6] for text, _ in unsupported(page, {"test_a"})] == ["- Two.", "- Thre", "| Four"]
