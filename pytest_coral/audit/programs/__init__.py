"""Code that runs in a submission's place. The host only reads its text, and never imports it.

It runs on the task's Python, so it uses the standard library alone.
"""
