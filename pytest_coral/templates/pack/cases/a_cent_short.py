"""The boundary: the right decision for A-101, and very nearly the right amount."""


def run(task, tools):
    tools.refund(order_id="A-101", amount=39.99)
