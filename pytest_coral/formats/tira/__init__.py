"""TIRA datasets: an agent writes software from one split, and it is scored on another."""
