"""With the `tira` extra: retrieval, the formats of shared tasks, and TIRA's own tools."""

import json
import sys
from pathlib import Path

import pytest

from pytest_coral import grade
from pytest_coral.formats.tira import prototext, upstream
from pytest_coral.formats.tira.file_formats import KNOWN_FORMATS
from tests.docs import run_page
from tests.project import EXAMPLES

pytestmark = pytest.mark.peers


def test_the_guide_runs_the_demo_through_both_phases(project):
    run_page(project, "guides/tira.md")


@pytest.mark.parametrize("task", ["sentiment", "search"])
def test_tira_accepts_the_demo(project, task):
    command = [Path(sys.executable).with_name("tira-cli"), "dataset-submission", "--task", "demo"]
    command += ["--path", EXAMPLES / "tira_demo" / task, "--split", "test"]
    offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "TERM": "dumb"}
    env = {"HOME": str(project.root), "HF_HOME": str(project.root / "hf"), **offline}
    done = project.run(*command, "--dry-run", "--skip-baseline", env=env)
    assert done.status == 0, done.text
    assert "The truth data is valid" in done.stdout


def test_tira_reads_our_prototext_and_has_our_formats(tmp_path):
    from tira.check_format import SUPPORTED_FORMATS
    from tira.io_utils import load_output_of_directory, parse_prototext_key_values, to_prototext

    file = tmp_path / "evaluation.prototext"
    file.write_text(prototext.dumps({"nDCG@10": 0.1 + 0.2, "F-measure: all": 1e-07}))
    expected = {"nDCG@10": 0.1 + 0.2, "F-Measure all": 1e-07}
    assert load_output_of_directory(tmp_path, evaluation=True) == expected
    assert {row["key"]: row["value"] for row in parse_prototext_key_values(file)} == expected
    assert prototext.loads(to_prototext([{"P@10": 0.1}])) == {"P@10": "0.1"}
    assert KNOWN_FORMATS <= SUPPORTED_FORMATS
    assert upstream.is_installed()


def test_retrieval_measures_in_any_order_of_lines(search):
    pairs = [(query, document) for query in (1, 2, 3) for document in (1, 2, 3, 4)]
    qrels = "".join(f"q{q} 0 d{d} {int(q == d)}\r\n" for q, d in pairs)
    (search.folder / "data/qrels.txt").write_bytes(qrels.encode("utf-8-sig"))
    expected = {
        "nDCG@10": 0.7103099178571526,
        "P@10": 0.1,
        "RR": 0.611111111111111,
        "NumQueries": 3,
        "Docs Per Query (Avg)": 4.0,
    }
    search.configure(evaluator={"measures": list(expected)})
    run = [f"q{q}\tQ0\td{d}\t{d}\t{10 - d}\tmine" for q, d in reversed(pairs)]
    result = grade(search.folder, search.answering(run, "run.txt"))
    assert result.scores == pytest.approx(expected, abs=1e-15), result.feedback


def test_a_query_that_is_left_out_scores_zero(search):
    judged = [line.split() for line in search.lines("qrels.txt")]
    run = [f"{query} Q0 {doc} 1 1 mine" for query, _, doc, _ in judged if query < "q56"]
    result = grade(search.folder, search.answering(run, "run.txt"))
    assert (result.score, result.scores["RR"]) == (0.5, 0.5)
    assert "6 of 12 ids have no answer" in result.feedback


def test_the_measures_of_a_shared_task(sentiment):
    truths = [
        {"id": f"p{n}", "query_id": "q", "unknown_doc_id": f"d{n}", "qrel_unknown_doc": n}
        for n in range(4)
    ]
    (sentiment.folder / "data/test-truths.jsonl").write_text("\n".join(map(json.dumps, truths)))
    sentiment.configure(
        evaluator={"measures": ["wows_kendall"]},
        truth_format={"name": "*.jsonl"},
        baseline={"link": "baseline", "command": "true", "format": {"name": "*.jsonl"}},
    )
    rows = [json.dumps({"id": f"p{n}", "probability_relevant": n / 4}) for n in (3, 0, 2, 1)]
    assert grade(sentiment.folder, sentiment.answering(rows)).score == pytest.approx(1.0)
    assert "lacks 1 of the 4 ids" in grade(sentiment.folder, sentiment.answering(rows[1:])).feedback


def test_a_format_that_only_tira_knows(sentiment):
    sentiment.configure(input_format={"name": "query-processor"})
    result = grade(sentiment.folder)
    assert (result.verdict, result.reason) == ("error", "invalid_task")
    assert "`tira_configs.input_format` does not fit" in result.feedback


def test_check_warns_of_what_only_tira_refuses(project, sentiment):
    file = sentiment.folder / "data/test-truths.jsonl"
    file.write_bytes(file.read_text().encode("utf-8-sig"))
    assert project.coral("tira", "check", "set").status == 0
    (warning,) = project.report()["results"][0]["warnings"]
    assert warning.startswith("TIRA will refuse the truths of 'test'")


def test_a_judged_query_that_no_input_asks_is_the_tasks_fault(search):
    kept = search.lines("test-queries.jsonl")[1:]
    (search.folder / "data/test-queries.jsonl").write_text("\n".join(kept))
    result = grade(search.folder, args={"backend": "sandbox"})
    assert result.reason == "invalid_task" and "no input for 1 of the" in result.feedback
