"""Holds `coral`, the package that graders import. This folder goes on a worker's path."""
