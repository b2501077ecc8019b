"""What a task's `prepare.py` needs to install a published data set."""
