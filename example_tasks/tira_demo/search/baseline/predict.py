"""The baseline: rank documents by how many of the query's words they have."""

import json
import sys
from pathlib import Path

inputs, outputs = map(Path, sys.argv[1:])
corpus = dict(line.split("\t") for line in (inputs / "corpus.tsv").read_text().splitlines())
with open(next(inputs.glob("*.jsonl"))) as queries, open(outputs / "run.txt", "w") as run:
    for query in map(json.loads, queries):
        words = set(query["query"].split())
        overlaps = [(len(words & set(text.split())), name) for name, text in corpus.items()]
        for rank, (score, name) in enumerate(sorted(overlaps, reverse=True)[:10], start=1):
            print(query["qid"], "Q0", name, rank, score, "overlap", file=run)
