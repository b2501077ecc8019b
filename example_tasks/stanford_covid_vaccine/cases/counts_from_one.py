"""Numbers the positions from 1."""

from pathlib import Path

import pandas as pd


def run(train_path, test_path):
    answer = pd.read_csv(Path(test_path).with_name("sample_submission.csv"))
    parts = answer["id_seqpos"].str.rsplit("_", n=1)
    return answer.assign(id_seqpos=[f"{name}_{int(i) + 1}" for name, i in parts])
