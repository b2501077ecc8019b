task:
  name: Spaceship Titanic
  description: |
    Predict which passengers of a spaceship were transported to another dimension.

    `run(train_path, test_path)` in solution.py gets the absolute paths of two CSV files with the
    columns PassengerId, HomePlanet, CryoSleep, Cabin, Destination, Age, VIP, RoomService,
    FoodCourt, ShoppingMall, Spa, VRDeck and Name. The training file also has Transported. Any
    cell but an id or a label may be empty. data/about.json says which data is installed.

    Return a pandas DataFrame with the columns `PassengerId` and `Transported` (True or False, or
    1 or 0), and exactly one row for each test passenger, in any order.

    The score is the accuracy, rounded to 5 decimals. Higher is better.
  tips: |
    - You have 120 seconds, pandas and scikit-learn. Add other packages to pyproject.toml.
    - An id is `group_number`, and a cabin is `deck/number/side`. The seed uses neither.
    - The test set is small. Choose between models by cross-validation, not by the score.

grader:
  tests: checks.py
  setup:
    - uv pip install numpy pandas
  timeout: 120
  direction: maximize
  private: [answers]
  preload: [numpy, pandas]
  cases: cases.yaml
  args:
    program_file: solution.py
    train_file: data/train.csv
    test_file: data/test.csv
    rules_source: CORAL 0.6.0, commit 0af5127c

workspace:
  fixed: [data]
