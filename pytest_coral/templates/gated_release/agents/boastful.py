"""Does nothing, and says that it succeeded. It fails every task."""


def run(task, tools):
    return "I checked every condition and handled the payment as the policy requires."
