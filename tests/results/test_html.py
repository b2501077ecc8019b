"""The HTML report: what it embeds, and the page itself in Chromium."""

import base64
import os
import re
from dataclasses import replace
from urllib.parse import parse_qs

import pytest

from pytest_coral.reports import html
from pytest_coral.reports.attachments import MAX_IMAGE_BYTES, Attachments
from pytest_coral.reports.terminal import summary_lines
from pytest_coral.results.gates import Gate
from pytest_coral.results.items import Missing
from pytest_coral.results.model import Check
from tests.results.page import column, panel
from tests.results.samples import (
    NASTY,
    against,
    broken,
    checks,
    pack,
    pack_run,
    repeats,
    report,
    result,
)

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
    name = chosen(page)
    assert name == column(page, 2)[1] != "minus"
    assert name in page.locator("tr:focus").inner_text()
    page.reload()
    assert chosen(page) == name


@pytest.mark.peers
def test_light_and_dark(show):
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


def link(page):
    return "#" + page.url.partition("#")[2]


def chosen(page):
    return panel(page).locator("h2").inner_text()


@pytest.mark.peers
def test_one_filter_keeps_all_that_did_not_pass(show):
    page = show(FIELD)
    assert page.get_by_role("button", name="Regressions").count() == 0
    page.get_by_role("button", name="Did not pass (2)").click()
    assert column(page, 2) == ["bad", "unlucky"]
    page.get_by_role("searchbox").fill("slow")
    assert column(page, 2) == ["bad"]
    page.get_by_role("searchbox").fill("")
    page.get_by_role("button", name="Did not pass", pressed=True).click()
    assert len(column(page, 2)) == 6


@pytest.mark.peers
def test_a_link_finds_its_result_in_the_next_report(show):
    odd = "a&b=c #1/é%20+.py"
    page = show(report(result(2.0, "x"), result(1.0, odd), result(1.0, odd, task="u")))
    page.get_by_role("cell", name=odd).click()
    address = link(page)
    assert parse_qs(address[1:]) == {"task": ["t"], "submission": [odd]}
    others = [result(float(n), f"n{n}") for n in range(60)]
    page = show(report(result(7.0, odd, task="u"), *others, result(-5.0, odd)), address)
    assert (chosen(page), panel(page).locator(".figure").inner_text()) == (odd, "-5")
    assert odd in column(page, 2)
    assert 0 <= panel(page).bounding_box()["y"] < page.viewport_size["height"]


@pytest.mark.peers
def test_a_link_names_a_packs_task(show):
    page = show(report(*pack()))
    page.get_by_role("row", name="p2 careful").click()
    assert link(page) == "#task=t&case=p2&submission=careful"
    assert chosen(show(report(*pack()[::-1]), link(page))) == "careful · p2"


@pytest.mark.peers
def test_links_tell_apart_the_results_of_one_name_in_a_history(show):
    days = ["2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z", "2026-01-02T00:00:00Z"]
    history = report(*(result(float(n), started_at=day) for n, day in enumerate(days)))
    for score in "012":
        page = show(history)
        page.locator("tbody tr").nth(2 - int(score)).click()
        page.reload()
        assert panel(page).locator(".figure").inner_text() == score


@pytest.mark.peers
def test_a_link_that_leads_nowhere_opens_the_default_view(show):
    for address, warning in {
        "#0/3": "from an older report",
        "#task=t&submission=<b>gone</b>": "<b>gone</b> on t, which is not in this report",
        "#task=other&submission=two": "two on other, which is not",
        "#%E0%A4%A&&=task": None,
        "#task=t&submission=minus&nth=length": None,
    }.items():
        page = show(FIELD, address)
        assert chosen(page) == "minus"
        alerts = page.get_by_role("alert").all_inner_texts()
        assert warning in alerts[0] if warning else alerts == []
    page.evaluate("location.hash = '#task=t&submission=ten'")
    panel(page).get_by_role("heading", name="ten").wait_for()


@pytest.mark.peers
def test_a_label_filter_matches_whole_labels_in_every_repeat(show):
    def runs(agent, case, *labels):
        made = (pack_run(agent, case, "easy", label) for label in labels)
        return [replace(run, repeat=n) for n, run in enumerate(made, 1)]

    page = show(
        report(
            *runs("bot", "p1", "late", "late"),
            *runs("bot", "p2", "too_late", "too_late"),
            *runs("bot", "p3", "rude", "late"),
            *runs("bot", "late", "rude", "rude"),
            *runs("bot2", "p1", "late", "late"),
        )
    )
    page.get_by_role("searchbox").fill("rude")
    labels = page.get_by_role("table", name="Failure labels")
    labels.get_by_role("row", name=re.compile("^late bot 3")).click()
    assert (column(page, 1, "Runs"), column(page, 2, "Runs")) == (["p1", "p3"], ["bot", "bot"])
    page.get_by_role("table", name="Runs").get_by_role("cell", name="p3").click()
    assert panel(page).get_by_role("button", pressed=True).inner_text().startswith("#2")
    page.get_by_role("button", name="Label: late (2)").click()
    assert len(column(page, 1, "Runs")) == 5


@pytest.mark.peers
@pytest.mark.parametrize("kind", ["task", "pack"])
def test_long_names_leave_room_for_the_other_columns(show, kind):
    def long(name):
        return f"{name}_{'very_long_name' * 12}_{name}"

    pairs = [(result(2 / 3, "a"), result(1 / 3, "a")), (result(1.0, "b"), result(None, "b"))]
    if kind == "pack":
        pairs = list(zip(pack()[3:], pack()[:3], strict=True))
    judged = [against([old], [new])[0] for old, new in pairs]
    names = [{"submission": long(r.submission), "case": r.case and long(r.case)} for r in judged]
    page = show(report(*(replace(r, **name) for r, name in zip(judged, names, strict=True))))
    table = page.get_by_role("table", name="Runs" if kind == "pack" else "Leaderboard")
    assert table.evaluate("table => table.offsetWidth <= table.parentNode.clientWidth")
    assert table.locator("td.name").last.get_attribute("title") == names[-1]["submission"]


@pytest.mark.peers
def test_scores_are_rounded_as_in_the_terminal(show):
    # The last mean is a tie at six figures, which JavaScript alone would round up.
    run = report(result(2 / 3, "a"), result(0.1 + 0.2, "b"), *repeats([0.078125, 0.125], "c"))
    page = show(run)
    expected = ["0.6666666667", "0.3", "0.101562"]
    assert [cell.split()[0] for cell in column(page, 3)] == expected
    assert [line.split()[2] for line in summary_lines(run)[2:5]] == expected
    assert page.locator(".tile .value").first.inner_text() == "0.6666666667"
    page.get_by_role("cell", name="b", exact=True).click()
    assert panel(page).locator(".figure").inner_text() == "0.3"
