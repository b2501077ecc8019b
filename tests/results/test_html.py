"""The HTML report: what it embeds, and the page itself in Chromium."""

import base64
import os
import shutil
from dataclasses import replace

import pytest

from pytest_coral.reports import html
from pytest_coral.reports.attachments import MAX_IMAGE_BYTES, Attachments
from pytest_coral.results.gates import Gate
from pytest_coral.results.items import Missing
from pytest_coral.results.model import Check
from tests.results.samples import NASTY, against, broken, checks, pack, repeats, report, result

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="top.hacked = 1"/>'


def test_a_logs_folder_is_read_without_following_links(project):
    secret = project.write("private/answers.txt", "CANARY")
    project.write("logs/deep/note.txt", b"caf\xe9")
    project.write("logs/fake.png", "<script>")
    project.write("logs/plot", PNG)
    (project.root / "logs/file").symlink_to(secret)
    (project.root / "logs/folder").symlink_to(secret.parent)
    os.mkfifo(project.root / "logs/pipe")
    files = {file.pop("name"): file for file in Attachments().read("logs")}
    assert files == {
        "deep/note.txt": {"size": 4, "text": "caf\ufffd"},
        "fake.png": {"size": 8, "text": "<script>"},
        "plot": {
            "size": len(PNG),
            "image": f"data:image/png;base64,{base64.b64encode(PNG).decode()}",
        },
    }
    assert Attachments().read("logs/folder") == Attachments().read("gone") == []


def test_what_is_over_the_budget_is_only_named(project):
    project.write("logs/1-huge.png", PNG + bytes(MAX_IMAGE_BYTES))
    project.write("logs/2-long.txt", "start" + "x" * 10**6 + "end")
    project.write("logs/3-late.png", PNG)
    huge, long, late = Attachments(budget=1000).read("logs")
    assert set(huge) == set(late) == {"name", "size"}
    assert long["text"].startswith("start") and long["text"].endswith("end")
    assert len(long["text"]) < 40_000


def test_text_cannot_leave_the_pages_data():
    page = html.render(report(result(None, NASTY, task=NASTY, feedback=NASTY), problems=[NASTY]))
    assert (page.count("<script"), page.count("</script"), page.count("<img")) == (2, 2, 0)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with api.sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def show(browser, tmp_path):
    """Open a report offline. A script error, a console message or a request fails the test."""
    context = browser.new_context(offline=True, viewport={"width": 1400, "height": 900})
    page, complaints = context.new_page(), []
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda sent: sent.url.startswith("file:") or complaints.append(sent.url))

    def open_report(run):
        path = tmp_path / "report.html"
        path.write_text(html.render(run))
        page.goto(path.as_uri())
        return page

    yield open_report
    context.close()
    assert complaints == []


def column(page, place, table="Leaderboard"):
    cells = page.get_by_role("table", name=table).locator(f"tbody td:nth-child({place})")
    return cells.all_inner_texts()


def panel(page):
    return page.get_by_role("region", name="Result", exact=True)


FIELD = report(
    result(5.0, "five", direction="minimize"),
    result(None, "bad", direction="minimize", feedback="too slow"),
    result(-1.0, "minus", direction="minimize", checks=checks(test_a="passed"), output="hello"),
    result(10.0, "ten", direction="minimize"),
    broken("unlucky", direction="minimize"),
    result(2.0, "two", direction="minimize"),
)


@pytest.mark.peers
def test_the_leaderboard_sorts_and_filters(show):
    page = show(FIELD)
    assert column(page, 2) == ["minus", "two", "five", "ten", "bad", "unlucky"]
    assert "4 of 6 scored" in page.inner_text("main")
    for _ in range(2):
        page.get_by_role("button", name="Score").click()
    assert column(page, 2) == ["ten", "five", "two", "minus", "bad", "unlucky"]
    page.get_by_role("combobox", name="Verdict").select_option("error/grader")
    assert column(page, 2) == ["unlucky"]
    page.get_by_role("combobox", name="Verdict").select_option("")
    page.get_by_role("searchbox").fill("SLOW too")
    assert column(page, 2) == ["bad"]


@pytest.mark.peers
def test_the_keyboard_reaches_a_result_and_the_address_keeps_it(show):
    page = show(FIELD)
    assert "test_a" in panel(page).inner_text()
    page.keyboard.press("/")
    page.keyboard.type("t")
    for _ in range(12):
        if not page.locator("tr:focus").count():
            page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    chosen = panel(page).locator("h2").inner_text()
    assert chosen == column(page, 2)[1] != "minus"
    assert chosen in page.locator("tr:focus").inner_text()
    page.reload()
    assert panel(page).locator("h2").inner_text() == chosen


@pytest.mark.peers
def test_light_dark_and_narrow(show):
    page = show(FIELD)

    def brightness():
        return int(
            page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]
        )

    assert brightness() > 200
    page.emulate_media(color_scheme="dark")
    assert brightness() < 50
    page.get_by_role("button", name="Light theme").click()
    assert brightness() > 200
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.mark.peers
def test_text_stays_text_and_images_are_shown(project, show):
    project.write("logs/plot.png", PNG)
    project.write("logs/plot.svg", SVG)
    project.write("logs/log.html", NASTY)
    fields = {"feedback": NASTY, "output": NASTY, "metadata": {NASTY: NASTY}, "logs": "logs"}
    nasty = result(None, NASTY, task=NASTY, checks=[Check(NASTY, "failed")], **fields)
    finding = {"task": NASTY, "probe": "forge", "outcome": "finding", "detail": NASTY}
    page = show(report(nasty, audit=[finding]))
    page.get_by_text("log.html").click()
    assert panel(page).inner_text().count("<script>window.hacked = 1</script>") == 4
    assert "window.hacked" in page.get_by_role("table", name="Audit").inner_text()
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth)") == [1, 9]
    assert page.evaluate("window.hacked") is None


@pytest.mark.peers
def test_repeats_the_baseline_and_a_second_task(show):
    worse = against(repeats([5.0, 5.0]), repeats([1.0, 1.5]), min_score=1)
    page = show(report(result(1e308, task="huge"), result(-1e308, "b", task="huge"), *worse))
    assert column(page, 4) == ["-3.75"]
    for words in ("worse than the baseline 5.0", "95% interval", "pass^k"):
        assert words in panel(page).inner_text()
    assert "baseline 5" in page.locator("svg").text_content()
    panel(page).get_by_role("button", name="#2").click()
    assert panel(page).get_by_role("button", pressed=True).inner_text() == "#2 1.5"
    page.get_by_role("cell", name="huge").click()
    assert column(page, 3) == ["1e+308", "-1e+308"]


@pytest.mark.peers
def test_a_pack_shows_its_rollup_and_the_evidence_in_a_timeline(show):
    page = show(
        report(*(replace(run, submission=f"a/long/folder/{run.submission}") for run in pack()))
    )
    assert column(page, 2) == ["careful", "hasty"]
    assert column(page, 6) == ["2 of 2", "0 of 2"]
    assert column(page, 1, "Failure labels") == ["released_early", "wrong_role"]
    assert panel(page).locator(".timeline li").count() == 3
    assert panel(page).locator(".timeline .evidence strong").all_inner_texts() == [
        "release_payment"
    ]
    page.get_by_role("table", name="Failure labels").get_by_text("wrong_role").click()
    assert column(page, 1, "Runs") == ["p1"]


@pytest.mark.peers
def test_uneven_repeats_of_a_pack_show_one_reliability_column(show):
    runs = pack()[:3]
    page = show(report(*runs, replace(runs[0], repeat=2)))
    assert page.get_by_role("columnheader", name="pass^").all_inner_texts() == ["pass^1"]


@pytest.mark.peers
def test_a_mean_shows_its_count_and_nothing_to_pass_gives_no_pass_rate(show):
    items = (
        repeats([1.0, None, None], "lucky"),
        [*repeats([0.5, 0.5], "honest"), broken("honest", repeat=3)],
    )
    page = show(report(*(each for item in items for each in Gate().judge(item, None))))
    assert column(page, 3) == ["0.5 ± 0 (2 of 3 scored, 1 left out)", "1 (1 of 3 scored)"]
    assert "pass@k" not in panel(page).inner_text()
    page.get_by_role("button", name="Mean").click()
    assert column(page, 2) == ["honest", "lucky"]


@pytest.mark.peers
def test_a_packs_tasks_with_no_run_are_losses(show):
    page = show(report(*pack()[3:], missing=[Missing("t", "t", "p4", "careful", "easy")]))
    assert column(page, 3) == ["0.75 (3 of 4 scored, 1 with no run)"]
    assert (column(page, 4), column(page, 5)) == (["3 of 4"], ["1 of 2"])


@pytest.mark.peers
def test_ten_thousand_results(show):
    scores = (float(n * 7919 % 10_000) for n in range(10_000))
    judged = (Gate().judge([result(score, f"c{score:.0f}")], 5000)[0] for score in scores)
    page = show(report(*judged))
    assert column(page, 2)[0] == "c9999"
    assert page.locator("*").count() < 1000
    page.get_by_role("button", name="Next").click()
    assert page.get_by_role("status").inner_text() == "26–50 of 10,000"
    page.locator("tbody tr").first.press("End")
    assert "below the minimum of 5000" in panel(page).inner_text()
    page.locator(".ring").scroll_into_view_if_needed()
    ring = page.locator(".ring").bounding_box()
    page.mouse.click(ring["x"] + 7, ring["y"] - 90)
    assert 3000 < int(panel(page).locator("h2").inner_text()[1:]) < 7000
    page.get_by_role("searchbox").fill("c4242")
    assert column(page, 3) == ["4242"]
