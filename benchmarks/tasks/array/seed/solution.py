import numpy


def run():
    return numpy.ones(100 * 2**20 // 8)
