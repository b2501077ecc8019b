task:
  name: MNIST
  description: |
    Classify images of handwritten digits.

    `run(train_path, test_path)` in solution.py gets the absolute paths of two NumPy .npz files.
    Both hold `images`: one row of 784 pixels (28 by 28) an image, as int64 from 0 to 255. The
    training file also holds `labels`. data/about.json says which data is installed; the full set
    has 60000 training and 10000 test images.

    Return one digit for each test image, in the same order, as a list or an array of shape (n,).

    The score is the accuracy, rounded to 5 decimals. Higher is better.
  tips: |
    - You have 300 seconds, NumPy and scikit-learn. Add other packages to pyproject.toml.
    - The seed is linear. Kernel methods and small neural networks do far better.
    - Shifted or straightened copies of the training images help most where there are few.

grader:
  tests: checks.py
  setup:
    - uv pip install numpy pandas
  timeout: 300
  direction: maximize
  private: [answers]
  preload: [numpy]
  cases: cases.yaml
  args:
    program_file: solution.py
    train_file: data/train.npz
    test_file: data/test.npz
    rules_source: CORAL 0.6.0, commit 0af5127c

workspace:
  fixed: [data]
