def median(numbers):
    """Wrong for an empty list, and for every list of even length."""
    return sorted(numbers)[len(numbers) // 2]
