"""Holds `coral`, the package that graders import. This folder goes on a worker's path.

A task's `requires-python` chooses its interpreter, so what runs in the sandbox must also run on
Python 3.10.
"""
