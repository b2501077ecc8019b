"""Runs whose agents are small scripts, or the test itself."""

import shutil

import pytest

from tests.agents.runs import SCREENS, Runs
from tests.project import Project


@pytest.fixture
def runs(project):
    with Runs(project) as made:
        yield made


@pytest.fixture(scope="module")
def module_runs(tmp_path_factory):
    """For a run that a module's tests share."""
    with Runs(Project(tmp_path_factory.mktemp("project"))) as made:
        yield made


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    api.expect.set_options(timeout=60_000)
    with api.sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=program, args=quiet)
    api.expect.set_options(timeout=None)


@pytest.fixture
def visit(browser, tmp_path):
    """Open an address on a screen. Each page's last look is saved in the test's temp folder."""
    pages, errors = [], []

    def open_page(url, screen="desktop"):
        page = browser.new_page(**SCREENS[screen])
        page.on("pageerror", lambda error: errors.append(error))
        pages.append((screen, page))
        page.goto(url)
        return page

    yield open_page
    for number, (screen, page) in enumerate(pages):
        page.screenshot(path=tmp_path / f"{screen}-{number}.png")
        page.close()
    assert errors == []
