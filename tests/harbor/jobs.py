"""Job folders in Harbor's format. test_real_harbor.py holds them to the real thing."""

import json

TIMES = {"started_at": "2026-01-01T00:00:00Z", "finished_at": "2026-01-01T00:00:01Z"}


def trial(rewards=None, error=None, *, frame="_run_agent_phase", verified=None, **more):
    exception = {
        "exception_type": error,
        "exception_message": "what went wrong",
        "exception_traceback": f'  File "trial.py", line 1, in {frame}\n    await step\n',
    }
    rewards = {"reward": rewards} if isinstance(rewards, int | float) else rewards
    return {
        "verifier": TIMES if verified or rewards is not None else None,
        "verifier_result": None if rewards is None else {"rewards": rewards},
        "exception_info": exception if error else None,
        **more,
    }


def write_job(folder, *trials, finished=True):
    counts = {"n_completed_trials": len(trials), "n_cancelled_trials": 0, "n_input_tokens": 7}
    summary = {"finished_at": TIMES["finished_at"] if finished else None, "stats": counts}
    folder.mkdir(parents=True)
    (folder / "result.json").write_text(json.dumps({**summary, "n_total_trials": len(trials)}))
    for number, data in enumerate(trials):
        name = f"case-{number}"
        (folder / f"{name}__abc").mkdir()
        data = {"task_name": name, "task_id": {"path": f"dataset/{name}"}, **data}
        (folder / f"{name}__abc/result.json").write_text(json.dumps(data))
    return folder
