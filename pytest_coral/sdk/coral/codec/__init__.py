"""Plain data as bytes: how values cross between a grader and a submission.

Nothing is pickled. Decoding builds only the types listed in `values.py` and `arrays.py`, and
does not trust its input.
"""
