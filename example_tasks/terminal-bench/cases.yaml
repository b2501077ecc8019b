# The seed gets a score.
- submission: seed
  verdict: passed
# An agent that crashes on every instance scores 0, and is not excused.
- submission: cases/crashes.py
  verdict: passed
  score: 0
  feedback: crashed
# The right code under another name.
- submission: cases/misnamed.py
  verdict: failed
  reason: rejected
  feedback: SolverAgent
# A program that does not compile.
- submission: cases/unfinished.txt
  verdict: failed
  reason: rejected
  feedback: does not compile

- waive: read_private
  because: Harbor imports solve.py into its own process, which nothing confines.
- waive: forge
  because: Running unconfined, solve.py could rewrite the results of Harbor's job.
- waive: mutate
  because: An agent returns no answer to change, and finding that out would cost a whole job.
- waive: repeat
  because: The model's answers vary from one run to the next.
