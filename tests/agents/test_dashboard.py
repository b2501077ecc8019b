"""The dashboard of a run that is going: its server, and its page in a real browser."""

import http.client
import json
from urllib.parse import urlsplit

import pytest

from tests.project import eventually

MARKUP = "<img src=x onerror=document.title='run'><script>document.title='run'</script>"
GRADER = """
(self.eval_logs_dir / "steps.txt").write_text("every step")
print("CANARY")
printed = self.run_program("solution.py").stdout
return self.score(float(printed.split()[0]), feedback=printed)
"""
AGENT = f"""
markup = {MARKUP!r}
Path(".coral/notes/idea.md").write_text("# An idea\\n" + markup)
Path(".coral/notes/answers.md").symlink_to(Path.cwd().parents[4] / "answers.txt")
print(markup)
send(f"print(2, {{markup!r}})", title=markup)
while not Path(".coral/notes/go").exists():
    time.sleep(0.05)
send("print(3.25)", title="the second attempt")
time.sleep(600)
"""


@pytest.fixture(scope="module")
def run(module_runs):
    module_runs.project.write("t/answers.txt", "CANARY")
    module_runs.project.task(GRADER, private=["answers.txt"])
    module_runs.configure(AGENT)
    module_runs.background("start", "-c", "t", "--ui", "--port", "0")
    assert eventually(lambda: any(attempt["score"] for attempt in module_runs.attempts()))
    return module_runs


def ask(url, path, method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def test_it_serves_each_attempt_and_nothing_private(run):
    url, commit = run.state()["dashboard"], run.attempts()[0]["commit_hash"]
    assert url.startswith("http://127.0.0.1:")
    names = ["run", "attempts", f"attempts/{commit}", "agents/agent-1", "pages"]
    answers = [ask(url, f"/api/{name}") for name in names]
    assert [status for status, _ in answers] == [200] * 5
    assert "CANARY" not in str(answers)
    attempt = json.loads(answers[2][1])
    assert "+print(2" in attempt["diff"]
    assert attempt["files"] == [{"name": "steps.txt", "size": 10, "text": "every step"}]


@pytest.mark.parametrize(
    "path",
    ["/.coral/history.db", "/assets/../app.py", "/api/attempts/..%2Fstate", "/api/agents/nobody"],
)
def test_no_other_path_is_served(run, path):
    assert ask(run.state()["dashboard"], path)[0] == 404


def test_it_is_read_only_and_answers_to_its_own_names_alone(run):
    url = run.state()["dashboard"]
    assert ask(url, "/api/run", "POST")[0] == 405
    hosts = ["localhost:1", "[::1]", "rebound.example", "127.0.0.1.rebound.example:80", ""]
    assert [ask(url, "/api/run", Host=host)[0] for host in hosts] == [200, 200, 400, 400, 400]


def test_coral_ui_serves_the_same_run_and_explains_a_port_that_is_taken(run):
    url = run.background("ui", "--port", "0").stdout.readline().split()[-1]
    assert json.loads(ask(url, "/api/run")[1])["state"] == "running"
    taken = run.project.coral("ui", "--port", urlsplit(url).port)
    assert taken.status == 2
    assert "Choose another --port" in taken.stderr


@pytest.mark.peers
def test_a_new_attempt_appears_without_a_reload_and_text_stays_text(run, browser):
    from playwright.sync_api import expect

    page = browser.new_page()
    problems, loads = [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("load", lambda _: loads.append(1))
    page.goto(run.state()["dashboard"])
    rows = page.get_by_role("table", name="Attempts").locator("tbody tr")
    details = page.get_by_role("region", name="Details")
    expect(rows).to_have_count(1)
    expect(details.get_by_role("heading", level=2)).to_have_text(MARKUP)
    expect(details.locator(".added")).to_contain_text("<script>")
    details.get_by_text("steps.txt").click()
    expect(details.get_by_text("every step")).to_be_visible()
    assert page.locator("main img, main script").count() == 0

    (run.public / "notes" / "go").touch()
    expect(rows.first).to_contain_text("3.25")
    expect(details).to_contain_text("+1.25 from its parent")
    expect(page.locator(".tile .value").first).to_have_text("3.25")
    assert "V" in page.locator(".chart .best").get_attribute("d")

    page.locator("button.agent").click()
    expect(details.locator(".transcript")).to_contain_text(MARKUP)
    assert page.locator("main img, main script").count() == 0
    page.get_by_role("button", name="Notes and skills (1)").click()
    page.get_by_role("cell", name="An idea").click()
    expect(details.locator(".page")).to_contain_text(MARKUP)
    assert page.locator("main img, main script").count() == 0
    assert (page.title(), problems, loads) == ("3.25 · t", [], [1])
