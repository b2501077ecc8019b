"""The baseline: a review is negative if it has more of a few bad words than of a few good ones."""

import json
import sys
from pathlib import Path

WEIGHTS = {"good": 1, "great": 1, "bad": -1, "poor": -1}

inputs, outputs = map(Path, sys.argv[1:])
with open(next(inputs.glob("*.jsonl"))) as rows, open(outputs / "predictions.jsonl", "w") as out:
    for row in map(json.loads, rows):
        mood = sum(WEIGHTS.get(word, 0) for word in row["text"].split())
        label = "negative" if mood < 0 else "positive"
        print(json.dumps({"id": row["id"], "label": label}), file=out)
