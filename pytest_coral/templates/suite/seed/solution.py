def median(numbers):
    if not numbers:
        raise ValueError("an empty list has no median")
    ordered = sorted(numbers)
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
