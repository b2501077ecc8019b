"""Executors that grade in other processes: on this machine, or on a Ray cluster."""
