"""Adapters for the programs that agents run in. `protocol` says what one must provide."""
