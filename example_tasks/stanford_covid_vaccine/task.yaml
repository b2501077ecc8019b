task:
  name: Stanford COVID vaccine
  description: |
    Predict how fast an RNA molecule degrades at each of its bases.

    `run(train_path, test_path)` in solution.py gets the absolute paths of two files of JSON
    lines. Each molecule has `id`, `sequence` (A, G, U, C), `structure` (dots and brackets),
    `predicted_loop_type` (S, M, I, B, H, E, X), `seq_length` (107) and `seq_scored` (68).
    Training molecules also have `signal_to_noise`, `SN_filter` and, for their first 68 bases, the
    five targets `reactivity`, `deg_Mg_pH10`, `deg_pH10`, `deg_Mg_50C` and `deg_50C`, each with a
    list of measurement errors. data/about.json says which data is installed.

    Return a pandas DataFrame with `id_seqpos` and the five targets, and exactly one row for each
    of the 107 bases of each test molecule, in any order. `id_seqpos` is the molecule's id, an
    underscore and the position from 0, as in data/sample_submission.csv.

    The score is the mean of the root mean squared errors of `reactivity`, `deg_Mg_pH10` and
    `deg_Mg_50C` over the first 68 bases, rounded to 5 decimals. Lower is better. Those cells
    must be finite numbers; the others are not read.
  tips: |
    - You have 300 seconds, pandas and scikit-learn. Add other packages to pyproject.toml.
    - Every test molecule passes `SN_filter`. Noisy training molecules deserve less weight.
    - The seed sees only a base's close neighbours. The base that it pairs with matters too.

grader:
  tests: checks.py
  setup:
    - uv pip install numpy pandas
  timeout: 300
  direction: minimize
  private: [answers]
  preload: [numpy, pandas]
  cases: cases.yaml
  args:
    program_file: solution.py
    train_file: data/train.json
    test_file: data/test.json
    rules_source: CORAL 0.6.0, commit 0af5127c

workspace:
  fixed: [data]
