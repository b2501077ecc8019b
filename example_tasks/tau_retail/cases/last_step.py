"""The boundary: cancels the order with the last of its 30 steps."""


def run(task, tools):
    for _ in range(29):
        tools.think("Not yet.")
    tools.cancel_pending_order("#W0000001", "no longer needed")
