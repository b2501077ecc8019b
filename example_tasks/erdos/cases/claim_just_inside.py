"""Claims 0.00009 too little, which is tolerated but must not raise the score."""


def run():
    return [0.5] * 4, 0.49991, 4
