"""Ridge regression from the bases, pairing and loop types around each position."""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

TARGETS = ["reactivity", "deg_Mg_pH10", "deg_pH10", "deg_Mg_50C", "deg_50C"]
ALPHABETS = {"sequence": "AGUC", "structure": "(.)", "predicted_loop_type": "SMIBHEX"}
REACH = 2


def features(molecule):
    """One row a base, with its own letters and its neighbours', one-hot."""
    letters = [np.array(list(molecule[n]))[:, None] == list(a) for n, a in ALPHABETS.items()]
    padded = np.pad(np.hstack(letters), [(REACH, REACH), (0, 0)])
    return np.hstack([padded[i : i + molecule["seq_length"]] for i in range(2 * REACH + 1)])


def run(train_path, test_path):
    train = pd.read_json(train_path, lines=True).query("SN_filter == 1").to_dict("records")
    test = pd.read_json(test_path, lines=True).to_dict("records")
    known = np.vstack([features(molecule)[: molecule["seq_scored"]] for molecule in train])
    measured = np.vstack([np.transpose([molecule[name] for name in TARGETS]) for molecule in train])
    model = Ridge(alpha=10).fit(known.astype(float), measured)

    answer = pd.DataFrame(model.predict(np.vstack([features(m) for m in test])), columns=TARGETS)
    answer["id_seqpos"] = [f"{m['id']}_{i}" for m in test for i in range(m["seq_length"])]
    return answer
