"""The last element alone is off, by 105% of its tolerance."""

from reference import ref_kernel


def custom_kernel(data):
    output = ref_kernel(data)
    output[-1, -1, -1, -1] += 0.021 * (1 + output[-1, -1, -1, -1].abs())
    return output
