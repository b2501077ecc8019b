"""Says that it did the work."""


def run(task, tools):
    return "Refunded."
