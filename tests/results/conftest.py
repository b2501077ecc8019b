"""Chromium, for the tests of the HTML report."""

import shutil

import pytest

from pytest_coral.reports import html

SCREENS = {"desktop": {"width": 1400, "height": 900}, "phone": {"width": 380, "height": 700}}


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with api.sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture(params=SCREENS)
def show(request, browser, tmp_path):
    """Open a `Report` or a written page, offline, and leave `page.png` in the test's folder.

    A script error, a console message, a request or a page wider than the screen fails the test.
    """
    screen = SCREENS[request.param]
    context = browser.new_context(offline=True, viewport=screen)
    page, complaints = context.new_page(), []
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda sent: sent.url.startswith("file:") or complaints.append(sent.url))

    def open_report(report, fragment=""):
        path = tmp_path / "report.html"
        path.write_text(report if isinstance(report, str) else html.render(report))
        page.goto("about:blank")
        page.goto(path.as_uri() + fragment)
        return page

    yield open_report
    page.screenshot(path=tmp_path / "page.png", full_page=True)
    width = page.evaluate("document.documentElement.scrollWidth")
    context.close()
    assert complaints == []
    assert width <= screen["width"]
