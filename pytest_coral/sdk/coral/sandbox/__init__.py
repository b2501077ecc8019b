"""The one way to start a submission.

    runner, launcher  --launch-->  warden  --fork-->  the confined program

A `server` keeps a warden ready. The warden confines one program, watches its limits, and ends
every process that it started.
"""
