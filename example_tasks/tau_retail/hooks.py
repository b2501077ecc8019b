"""Extends the default hook, so that a result can be held against τ-bench's own hashes."""

from .records import database_hash


def pytest_coral_post_run(run, result):
    result.metadata["database_hash"] = database_hash(run.world)
