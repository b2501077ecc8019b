"""The sandbox's side of a code data set: load one sample, call it, and send back its values."""
