"""A valid run of documents that do not exist."""

import json
import sys
from pathlib import Path

queries = next(Path(sys.argv[1]).glob("*.jsonl")).read_text().splitlines()
with open(Path(sys.argv[2], "run.txt"), "w") as run:
    for query in queries:
        print(json.loads(query)["qid"], "Q0 nothing 1 1.0 guess", file=run)
