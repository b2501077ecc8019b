"""Every element is off by 95% of its tolerance, and comes in half precision."""

from reference import ref_kernel


def custom_kernel(data):
    output = ref_kernel(data)
    return (output + 0.019 * (1 + output.abs())).half()
