"""A scripted agent, with no model and no key, so that anyone can watch both phases.

It does what Agents.md asks for the two kinds of task that it knows: it learns from the training
split, saves a model, and hands in this same file as the software that applies the model.

    python agent.py                     the agent phase, in the agent's workspace
    python agent.py INPUTS OUTPUTS      the software
"""

import gzip
import json
import math
import shutil
import sys
from collections import Counter, defaultdict
from pathlib import Path


def read_lines(file):
    data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    return data.decode("utf-8-sig").splitlines()


def read_rows(folder):
    return [json.loads(line) for line in read_lines(next(folder.glob("*.jsonl")))]


def read_corpus(folder):
    pairs = (line.split("\t") for line in read_lines(folder / "corpus.tsv"))
    return {name: text.split() for name, text in pairs}


def learn_labels(inputs, truths):
    """Naive Bayes: how likely each word is under each label."""
    labels = {row["id"]: row["label"] for row in read_rows(truths)}
    counts = defaultdict(Counter)
    for row in read_rows(inputs):
        counts[labels[row["id"]]].update(row["text"].split())
    words = sorted(set().union(*counts.values()))
    return [
        [label, {word: math.log((seen[word] + 1) / (seen.total() + len(words))) for word in words}]
        for label, seen in counts.items()
    ]


def predict_labels(model, inputs):
    for row in read_rows(inputs):
        words = row["text"].split()
        label, _ = max(model, key=lambda entry: sum(entry[1].get(word, 0) for word in words))
        yield json.dumps({"id": row["id"], "label": label})


def learn_search(inputs, truths):
    """How strongly each word of a query points to each word of its relevant documents."""
    corpus = read_corpus(inputs)
    queries = {row["qid"]: row["query"].split() for row in read_rows(inputs)}
    common = Counter(word for words in corpus.values() for word in set(words))
    model = defaultdict(Counter)
    for line in read_lines(next(truths.glob("qrels.txt*"))):
        query, _, document, relevance = line.split()
        for asked in queries[query] if int(relevance) > 0 else ():
            for word in set(corpus[document]):
                model[asked][word] += math.log(len(corpus) / common[word])
    return {
        asked: {word: weight / max(found.values()) for word, weight in sorted(found.items())}
        for asked, found in model.items()
    }


def predict_search(model, inputs):
    corpus = read_corpus(inputs)
    for row in read_rows(inputs):
        links = [model.get(asked, {asked: 1}) for asked in row["query"].split()]
        scores = {
            name: sum(max(link.get(word, 0) for word in words) for link in links)
            for name, words in corpus.items()
        }
        for rank, name in enumerate(sorted(scores, key=scores.get, reverse=True)[:10], start=1):
            yield f"{row['qid']} Q0 {name} {rank} {-rank} scripted"


KINDS = {
    "predictions.jsonl": (learn_labels, predict_labels),
    "run.txt": (learn_search, predict_search),
}


def work():
    split = next(Path("data").iterdir())
    output = next(name for name in KINDS if name in Path("README.md").read_text("utf-8"))
    print(f"The README asks for {output}. Learning from {split}.")
    model = KINDS[output][0](split / "inputs", split / "truths")
    software = Path("software")
    (software / "model.json").write_text(json.dumps({"output": output, "model": model}))
    shutil.copyfile(__file__, software / "predict.py")
    (software / "Dockerfile").write_text("FROM python:3.12-slim\nWORKDIR /app\nCOPY . .\n")
    command = "python predict.py $inputDataset $outputDir"
    manifest = {"schema": 1, "command": command, "dockerfile": "Dockerfile"}
    (software / "submission.json").write_text(json.dumps(manifest))
    print("Done.")


def predict(inputs, outputs):
    saved = json.loads(Path(__file__).with_name("model.json").read_text())
    lines = KINDS[saved["output"]][1](saved["model"], inputs)
    (outputs / saved["output"]).write_text("".join(f"{line}\n" for line in lines))


if __name__ == "__main__":
    if len(sys.argv) == 1:
        work()
    else:
        predict(Path(sys.argv[1]), Path(sys.argv[2]))
