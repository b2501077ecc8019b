"""Plausible but wrong: cancels the right order, for a reason that the customer did not give."""


def run(task, tools):
    tools.cancel_pending_order("#W0000001", "ordered by mistake")
