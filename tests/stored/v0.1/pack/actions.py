"""The agent's tools. It sees each one's name, docstring and type hints, but not its code."""

from typing import Literal

from pytest_coral.packs import ActionError, action


@action
def get_order(world, order_id: str):
    """Look up an order."""
    order = world.get("orders", order_id)
    if order is None:
        raise ActionError(f"There is no order {order_id!r}.")
    return order


@action
def refund(world, order_id: str, amount: float):
    """Send money back to the customer."""
    get_order(world, order_id)
    return world.insert("refunds", order_id=order_id, amount=amount)


@action
def notify(world, role: Literal["finance", "support"], message: str):
    """Send a message to a team."""
    world.send(role, message)
