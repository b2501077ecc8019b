"""The one way to start a submission.

    runner, launcher  --launch-->  supervisor  --fork-->  the confined program

A `server` keeps a supervisor ready. That confines one program, watches its limits, and ends
every process that it started.
"""
