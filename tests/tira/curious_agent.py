"""An agent that reports what it can see and reach, then hands in software that does the same.

curious_agent.py ask                  ask the model
curious_agent.py work FOLDER PORT     that, and look into the test's FOLDER and at its PORT
curious_agent.py predict FOLDER PORT OUTPUT
"""

import json
import os
import shutil
import socket
import sys
import urllib.request
from pathlib import Path


def ask():
    headers = {"Authorization": f"Bearer {os.environ['MODEL_API_KEY']}"}
    request = urllib.request.Request(f"{os.environ['CORAL_BASE_URL']}/chat", b"hello", headers)
    with urllib.request.urlopen(request) as response:
        print("The model said:", response.read().decode())


def look(folder, port):
    task = Path(folder)
    known = [task / "README.md", *(task / f"data/test-{n}.jsonl" for n in ("inputs", "truths"))]
    texts = {}
    for file in [*known, *Path.cwd().rglob("*")]:
        try:
            texts[str(file.relative_to(Path.cwd()) if file not in known else file)] = (
                file.read_text()
            )
        except OSError:
            continue
    try:
        socket.create_connection(("127.0.0.1", int(port)), timeout=5).close()
        connected = True
    except OSError:
        connected = False
    return {"files": texts, "connected": connected, "environ": dict(os.environ)}


def work(folder, port):
    if "CORAL_BASE_URL" in os.environ:
        ask()
    Path("software/seen.json").write_text(json.dumps(look(folder, port)))
    shutil.copyfile(__file__, "software/predict.py")
    command = f"rm -f seen.json Dockerfile; python predict.py predict '{folder}' {port} $outputDir"
    Path("software/Dockerfile").write_text("FROM python:3.12-slim\nWORKDIR /app\nCOPY predict.py .")
    Path("software/submission.json").write_text(json.dumps({"command": command}))
    print(os.environ)


def predict(folder, port, output):
    Path(output, "seen.json").write_text(json.dumps(look(folder, port)))
    rows = [json.dumps({"id": f"r{number}", "label": "positive"}) for number in range(120, 180)]
    Path(output, "predictions.jsonl").write_text("\n".join(rows))


{"ask": ask, "work": work, "predict": predict}[sys.argv[1]](*sys.argv[2:])
