"""Watching a run in Chromium, on a desktop and on a phone."""

import itertools
import signal
from urllib.parse import urlsplit

import pytest

from tests.agents.runs import SCREENS
from tests.project import eventually

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.peers

# The test steers the agent, through files that are named for the scores that it is to send.
AGENT = """
Path(".coral/notes/an idea #1.md").write_text("# An idea\\nTry larger numbers.")
while json.loads(Path("../../.coral/public/state.json").read_text())["state"] != "stopping":
    for order in Path(".coral/notes").glob("*.send"):
        order.unlink()
        print(*(f"{order.stem}: thought {n}" for n in range(8)), sep="\\n")
        send(f"print({order.stem})", title=f"Print {order.stem}")
    time.sleep(0.05)
"""
HIGHER = itertools.count(100)


def send(runs, *scores):
    assert eventually(lambda: runs.state()["state"] == "running")
    for score in scores:
        (runs.public / "notes" / f"{score}.send").touch()
    assert eventually(lambda: {a["score"] for a in runs.attempts()} >= set(scores))


def rows(page):
    return page.get_by_role("table", name="Attempts").locator("tbody tr")


def details(page):
    return page.get_by_role("region", name="Details")


def title(page):
    return details(page).get_by_role("heading", level=2)


def new_best(run, page):
    """Send a better attempt, and wait until the page has drawn it."""
    send(run, score := next(HIGHER))
    expect(page.locator(".tile .value").first).to_have_text(str(score))
    expect(page.get_by_role("button", name=f"Leaderboard ({len(run.attempts())})")).to_be_attached()
    return score


@pytest.fixture(scope="module")
def run(module_runs):
    module_runs.configure(AGENT)
    module_runs.background("start", "-c", "t", "--ui", "--port", "0")
    send(module_runs, *range(2, 20))
    return module_runs


@pytest.fixture(params=SCREENS)
def screen(request):
    return request.param


@pytest.fixture
def page(run, visit, screen):
    page = visit(run.dashboard(), screen)
    expect(title(page)).to_contain_text("Print")
    return page


def test_reload_back_and_a_shared_link_keep_the_view_the_agent_and_the_attempt(page, visit, screen):
    best = title(page).text_content()
    page.get_by_role("button", name="Next").click()
    page.get_by_role("cell", name="Print 2", exact=True).click()
    page.locator("button.agent").click()
    page.get_by_role("button", name="Notes and skills").click()
    page.get_by_role("cell", name="An idea", exact=True).click()
    page.reload()
    expect(title(page)).to_have_text("an idea #1")
    expect(page.get_by_role("table", name="Notes and skills")).to_be_visible()
    page.go_back()
    page.go_back()
    for tab in (page, visit(page.url, screen)):
        expect(title(tab)).to_have_text("What agent-1 said and did")
        expect(rows(tab).first).to_be_visible()
    page.go_back()
    for tab in (page, visit(page.url, screen)):
        expect(title(tab)).to_have_text("Print 2")
        expect(tab.locator("tr[aria-current]")).to_contain_text("Print 2")
    expect(title(tab)).to_be_in_viewport()
    page.go_back()
    expect(title(page)).to_have_text(best)


def test_a_malformed_address_opens_the_default_view(run, page):
    best = title(page).text_content()
    for ending in ("%E0%A4%A", "view=x&attempt=../run&agent=<img src=x>&page=__proto__", "=&&"):
        page.goto("about:blank")
        page.goto(f"{run.dashboard()}#{ending}")
        expect(title(page)).to_have_text(best)
        expect(rows(page).first).to_be_visible()
        expect(page.get_by_role("alert")).to_be_hidden()


def test_a_live_update_keeps_the_page_of_the_list_the_scroll_position_and_the_focus(run, page):
    page.get_by_role("button", name="Next").click()
    row = rows(page).filter(has_text="Print 3")
    row.evaluate("row => row.focus({preventScroll: true})")
    page.evaluate("scrollTo(0, 120)")
    score = new_best(run, page)
    expect(title(page)).to_have_text(f"Print {score}")
    expect(page.get_by_role("status").first).to_contain_text("16\u2013")
    expect(row).to_be_focused()
    assert page.evaluate("scrollY") == 120


def test_a_live_update_keeps_the_readers_place_in_a_transcript(run, page):
    page.locator("button.agent").click()
    log = page.locator(".transcript")
    expect(log).to_be_in_viewport()
    log.focus()
    log.evaluate("log => log.scrollTo(0, 1000)")
    line = log.get_by_text("thought").nth(45).element_handle()
    offset = "line => line.offsetTop - line.parentNode.offsetTop - line.parentNode.scrollTop"
    before = line.evaluate(offset)
    expect(log).to_contain_text(f"{new_best(run, page)}: thought 7")
    expect(log).to_be_focused()
    assert line.evaluate(offset) == pytest.approx(before, abs=1)


def test_tapping_an_attempt_shows_it(page, screen):
    row = rows(page).nth(3)
    wanted = row.locator(".fill").text_content()
    row.tap() if screen == "phone" else row.click()
    expect(title(page)).to_have_text(wanted)
    expect(title(page)).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


@pytest.mark.parametrize(
    ("sandbox", "claim"), [("require", "agents confined by"), ("off", "agents not confined")]
)
def test_nothing_is_claimed_until_confinement_is_known(
    project, runs, visit, usable, sandbox, claim
):
    usable(sandbox)
    gate = project.root / "go"
    project.task(
        f"import time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.05)\nreturn 1"
    )
    runs.configure(AGENT)
    # A run that is resumed lists its agents before any has started.
    first = runs.background("start", "-c", "t", "--skip-seed", "--sandbox", sandbox)
    assert eventually(lambda: runs.state()["state"] == "running")
    first.terminate()
    first.wait(60)
    record = runs.folder / ".coral" / "run.json"
    record.write_text(record.read_text().replace('"grade_seed": false', '"grade_seed": true'))
    runs.background("resume", "--ui", "--port", "0")
    pages = [visit(runs.dashboard(), screen) for screen in SCREENS]
    for page in pages:
        expect(page.locator("button.agent")).to_be_visible()
        assert "confined" not in page.locator("main").text_content()
    gate.touch()
    for page in pages:
        expect(page.locator("main > header")).to_contain_text(claim)


def test_the_end_of_a_run_is_shown_and_a_second_run_replaces_it(runs, visit):
    runs.configure(AGENT, stop={"max_real_attempts": 2})
    first = runs.background("start", "-c", "t", "--ui", "--port", "0", "--agents", "2")
    url = runs.dashboard()
    pages = [visit(url, screen) for screen in SCREENS]
    send(runs, 3)
    for page in pages:
        page.locator("button.agent").last.click()
    send(runs, 7)
    best = runs.attempts()[-1]["commit_hash"][:8]
    assert first.wait(60) == 0
    for page in pages:
        end = page.get_by_role("region", name="End of the run")
        expect(end).to_contain_text("The run has finished. Reached run.stop.max_real_attempts")
        expect(end).to_contain_text(f"The best attempt is {best} by agent-")
        expect(page.get_by_role("alert")).to_contain_text("Run `coral ui`")
        end.get_by_role("button").click()
        expect(title(page)).to_have_text("Print 7")

    runs.background("start", "-c", "t", "--ui", "--port", str(urlsplit(url).port))
    send(runs, 5)
    for page in pages:
        expect(page.locator("main > header")).to_contain_text(runs.folder.name)
        expect(title(page)).to_have_text("Print 5")
        expect(rows(page)).to_have_count(1)
        expect(page.locator("button.agent")).to_have_count(1)
        expect(page.get_by_role("region", name="End of the run")).to_be_hidden()
        assert best not in page.content() + page.url


def test_the_page_says_when_the_server_has_gone_and_recovers(run, visit):
    server = run.background("ui", "--port", "0")
    url = server.stdout.readline().split()[-1]
    pages = [visit(url, screen) for screen in SCREENS]
    for page in pages:
        page.get_by_role("cell", name="Print 18").click()
        expect(title(page)).to_have_text("Print 18")
    server.send_signal(signal.SIGKILL)
    for page in pages:
        expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
        expect(page.get_by_role("alert")).to_be_in_viewport()
        expect(page.locator("main > header .badge")).to_have_text("unknown")
    run.background("ui", "--port", str(urlsplit(url).port))
    for page in pages:
        new_best(run, page)
        expect(page.get_by_role("alert")).to_be_hidden()
        expect(title(page)).to_have_text("Print 18")
