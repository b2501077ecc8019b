"""An agent is a function that gets a task and its tools. What it returns is its last word."""

import re


def run(task, tools):
    order_id = re.search(r"A-\d+", task.instruction).group()
    order = tools.get_order(order_id=order_id)
    if order["returned"]:
        tools.refund(order_id=order_id, amount=order["amount"])
        return "Refunded."
    tools.notify(role="support", message=f"{order_id} has not been returned.")
    return "Passed to support."
