"""Task packs: agents act on business records, and the records decide the score."""
