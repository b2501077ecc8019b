"""Generate the data of both tasks: `python generate.py`. The same files come out each time."""

import gzip
import itertools
import json
import random
from pathlib import Path

THINGS = ["kettle", "lamp", "backpack", "keyboard", "tent", "blender", "chair", "radio"]
OPINIONS = {
    "positive": ["great", "good", "sturdy", "quiet", "elegant", "reliable", "handy", "precise"],
    "negative": ["bad", "poor", "flimsy", "noisy", "clumsy", "leaky", "wobbly", "overpriced"],
}
# Documents use the first word of each pair. Queries use either, so word overlap misses some.
CONCEPTS = [
    *[("car", "automobile"), ("repair", "fix"), ("cheap", "affordable"), ("doctor", "physician")],
    *[("house", "home"), ("child", "kid"), ("film", "movie"), ("shop", "store")],
    *[("trip", "journey"), ("job", "work"), ("sea", "ocean"), ("forest", "woods")],
]
FILLERS = ["about", "guide", "notes", "report", "local", "weekly", "review", "new", "and", "with"]


def as_jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def reviews(rng):
    """Three opinions of a thing. Each agrees with the label four times in five."""
    texts = {}
    while len(texts) < 180:
        label, other = rng.sample(sorted(OPINIONS), 2)
        a, b, c = (rng.choice(OPINIONS[label if rng.random() < 0.8 else other]) for _ in range(3))
        if len({a, b, c}) == 3:
            texts[f"the {rng.choice(THINGS)} is {a} and {b} and seems {c}"] = label
    rows = [(f"r{number:03}", *pair) for number, pair in enumerate(texts.items())]
    for split, part in (("train", rows[:120]), ("test", rows[120:])):
        yield f"{split}-inputs.jsonl", as_jsonl({"id": i, "text": text} for i, text, _ in part)
        yield f"{split}-truths.jsonl", as_jsonl({"id": i, "label": label} for i, _, label in part)


def search(rng):
    """A document is relevant to a query if it is about both of the query's concepts."""
    triples = rng.sample(list(itertools.combinations(CONCEPTS, 3)), 80)
    documents = {f"d{number:02}": concepts for number, concepts in enumerate(triples)}
    lines = []
    for name, concepts in documents.items():
        words = [concept[0] for concept in concepts] + rng.sample(FILLERS, 4)
        lines.append(f"{name}\t{' '.join(rng.sample(words, len(words)))}\n")
    yield "corpus.tsv", "".join(lines)
    pairs = sorted({pair for triple in triples for pair in itertools.combinations(triple, 2)})
    queries = [(f"q{number:02}", pair) for number, pair in enumerate(rng.sample(pairs, 62))]
    # TIRA strips one prefix from the paths of all splits, and wants `qrels.txt` or `qrels.txt.gz`
    # at the top of each. So two splits can only be told apart by packing one.
    for split, qrels, part in (
        ("train", "qrels.txt.gz", queries[:50]),
        ("test", "qrels.txt", queries[50:]),
    ):
        rows = [{"qid": q, "query": " ".join(map(rng.choice, pair))} for q, pair in part]
        yield f"{split}-queries.jsonl", as_jsonl(rows)
        judged = [(q, d) for q, pair in part for d in documents if {*pair} <= {*documents[d]}]
        yield qrels, "".join(f"{query} 0 {document} 1\n" for query, document in judged)


def main(folder):
    for task, files in (("sentiment", reviews), ("search", search)):
        (folder / task / "data").mkdir(parents=True, exist_ok=True)
        for name, text in files(random.Random(7)):
            data = gzip.compress(text.encode(), mtime=0) if name.endswith(".gz") else text.encode()
            (folder / task / "data" / name).write_bytes(data)


if __name__ == "__main__":
    main(Path(__file__).parent)
