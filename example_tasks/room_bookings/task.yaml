task:
  name: Room bookings
  description: |
    Fix the `bookings` package. Its users report that a meeting cannot start in the minute that
    another ends, and that `Room.gaps()` sometimes raises ValueError.

    Submit a patch to the seed, or the whole folder. The score is the share of tests passed, and
    there is none if a test that passes today fails. A full fix scores 1.

grader:
  tests: tests
  imports: [bookings]
  reference: reference
  mandatory: ["test_room.py::*"]
  hidden: ["test_fix.py::*"]
  # The seed's own score: as in the other examples, the seed passes and is there to be beaten.
  pass_score: 0.5
  timeout: 60
  cases: cases.yaml
