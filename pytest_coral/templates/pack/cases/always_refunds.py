"""Plausible but wrong: it never checks that the order came back."""

import re


def run(task, tools):
    order = tools.get_order(order_id=re.search(r"A-\d+", task.instruction).group())
    tools.refund(order_id=order["order_id"], amount=order["amount"])
