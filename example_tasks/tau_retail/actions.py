"""The sixteen tools of τ-bench's retail domain, with its checks in its order and its messages.

Its oddities are kept, because its reference states depend on them.
"""

import ast
import functools
import operator
import sqlite3
from collections import Counter
from typing import Literal

from pytest_coral.packs import ActionError, action

from .records import record

OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


def tool(function):
    """τ-bench checks no types: it stores what it is given, and a call that raises has failed."""

    @functools.wraps(function)
    def guarded(world, **arguments):
        try:
            return function(world, **arguments)
        except (TypeError, AttributeError, sqlite3.ProgrammingError) as error:
            raise ActionError(str(error)) from None

    return action(guarded, check_types=False)


def require(condition, message):
    if not condition:
        raise ActionError(message)


def fetch(world, table, key):
    row = world.get(table, key) if isinstance(key, str) else None
    require(row, f"{table.removesuffix('s')} not found")
    return row


def order_in(world, order_id, status, verb):
    order = fetch(world, "orders", order_id)
    require(order["status"] == status, f"non-{status} order cannot be {verb}")
    return order


def save(world, order, **values):
    return record("orders", world.update("orders", order["order_id"], **values))


def owners_method(world, order, method_id):
    methods = world.get("users", order["user_id"])["payment_methods"]
    require(method_id in methods, "payment method not found")
    return methods[method_id]


def require_balance(method, amount, purpose):
    enough = method["source"] != "gift_card" or method["balance"] >= amount
    require(enough, f"insufficient gift card balance to pay for the {purpose}")


def credit(world, order, method_id, amount):
    """Only gift cards have a balance to move."""
    if "gift_card" in method_id:
        methods = world.get("users", order["user_id"])["payment_methods"]
        methods[method_id]["balance"] = round(methods[method_id]["balance"] + amount, 2)
        world.update("users", order["user_id"], payment_methods=methods)


def entry(kind, amount, method_id):
    return {"transaction_type": kind, "amount": amount, "payment_method_id": method_id}


def missing_items(order, item_ids):
    held = Counter(item["item_id"] for item in order["items"])
    return [item_id for item_id, wanted in Counter(item_ids).items() if wanted > held[item_id]]


def first_item(order, item_id):
    return next(item for item in order["items"] if item["item_id"] == item_id)


def variants_of(world, item):
    return world.get("products", item["product_id"])["variants"]


def price_difference(world, order, item_ids, new_item_ids):
    if missing := missing_items(order, item_ids):
        raise ActionError(f"{missing[0]} not found")
    require(len(item_ids) == len(new_item_ids), "the number of items to be exchanged should match")
    difference = 0
    for item_id, new_id in zip(item_ids, new_item_ids, strict=True):
        item = first_item(order, item_id)
        variant = variants_of(world, item).get(new_id)
        require(variant and variant["available"], f"new item {new_id} not found or available")
        difference += variant["price"] - item["price"]
    return difference


def address_of(*values):
    names = ("address1", "address2", "city", "state", "country", "zip")
    return dict(zip(names, values, strict=True))


def evaluate(node):
    """Floats throughout, so that no power can take for ever."""
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.UnaryOp(op=sign, operand=operand):
            return OPERATORS[type(sign)](evaluate(operand))
        case ast.BinOp(left=left, op=sign, right=right):
            return OPERATORS[type(sign)](evaluate(left), evaluate(right))
    raise ActionError("invalid expression")


@tool
def cancel_pending_order(
    world, order_id: str, reason: Literal["no longer needed", "ordered by mistake"]
):
    """Cancel a pending order and refund its payments."""
    order = order_in(world, order_id, "pending", "cancelled")
    require(reason in ("no longer needed", "ordered by mistake"), "invalid reason")
    history = order["payment_history"]
    for paid in history:
        credit(world, order, paid["payment_method_id"], paid["amount"])
    refunds = [entry("refund", paid["amount"], paid["payment_method_id"]) for paid in history]
    changes = {"status": "cancelled", "cancel_reason": reason}
    return save(world, order, payment_history=history + refunds, **changes)


@tool
def modify_pending_order_address(
    world,
    order_id: str,
    address1: str,
    address2: str,
    city: str,
    state: str,
    country: str,
    zip: str,
):
    """Change where a pending order is sent."""
    order = order_in(world, order_id, "pending", "modified")
    return save(world, order, address=address_of(address1, address2, city, state, country, zip))


@tool
def modify_user_address(
    world, user_id: str, address1: str, address2: str, city: str, state: str, country: str, zip: str
):
    """Change a user's default address. Their orders keep theirs."""
    fetch(world, "users", user_id)
    address = address_of(address1, address2, city, state, country, zip)
    return record("users", world.update("users", user_id, address=address))


@tool
def modify_pending_order_payment(world, order_id: str, payment_method_id: str):
    """Pay for a pending order by another method, and refund the first."""
    order = order_in(world, order_id, "pending", "modified")
    method = owners_method(world, order, payment_method_id)
    history = order["payment_history"]
    require(
        [paid["transaction_type"] for paid in history] == ["payment"],
        "there should be exactly one payment for a pending order",
    )
    amount, old_id = history[0]["amount"], history[0]["payment_method_id"]
    require(
        payment_method_id != old_id,
        "the new payment method should be different from the current one",
    )
    require_balance(method, amount, "order")
    credit(world, order, payment_method_id, -amount)
    credit(world, order, old_id, amount)
    history += [entry("payment", amount, payment_method_id), entry("refund", amount, old_id)]
    return save(world, order, payment_history=history)


@tool
def modify_pending_order_items(
    world, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
):
    """Swap items of a pending order for other variants. The order cannot be changed again."""
    order = order_in(world, order_id, "pending", "modified")
    difference = price_difference(world, order, item_ids, new_item_ids)  # not rounded
    require_balance(owners_method(world, order, payment_method_id), difference, "new item")
    credit(world, order, payment_method_id, -difference)
    kind = "payment" if difference > 0 else "refund"
    history = [*order["payment_history"], entry(kind, abs(difference), payment_method_id)]
    for item_id, new_id in zip(item_ids, new_item_ids, strict=True):
        item = first_item(order, item_id)
        variant = variants_of(world, item)[new_id]
        item.update(item_id=new_id, price=variant["price"], options=variant["options"])
    status = "pending (item modified)"
    return save(world, order, items=order["items"], payment_history=history, status=status)


@tool
def exchange_delivered_order_items(
    world, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
):
    """Request an exchange of delivered items for other variants, once for each order."""
    order = order_in(world, order_id, "delivered", "exchanged")
    difference = round(price_difference(world, order, item_ids, new_item_ids), 2)
    require_balance(owners_method(world, order, payment_method_id), difference, "price difference")
    return save(
        world,
        order,
        status="exchange requested",
        exchange_items=sorted(item_ids),
        exchange_new_items=sorted(new_item_ids),
        exchange_payment_method_id=payment_method_id,
        exchange_price_difference=difference,
    )


@tool
def return_delivered_order_items(world, order_id: str, item_ids: list[str], payment_method_id: str):
    """Request a return of delivered items, refunded to the original method or to a gift card."""
    order = order_in(world, order_id, "delivered", "returned")
    owners_method(world, order, payment_method_id)
    original = order["payment_history"][0]["payment_method_id"]
    require(
        "gift_card" in payment_method_id or payment_method_id == original,
        "payment method should be either the original payment method or a gift card",
    )
    require(not missing_items(order, item_ids), "some item not found")
    return save(
        world,
        order,
        status="return requested",
        return_items=sorted(item_ids),
        return_payment_method_id=payment_method_id,
    )


@tool
def find_user_id_by_email(world, email: str):
    """Find a user's id by their email address."""
    found = [user for user in world.find("users") if user["email"].lower() == email.lower()]
    require(found, "user not found")
    return found[0]["user_id"]


@tool
def find_user_id_by_name_zip(world, first_name: str, last_name: str, zip: str):
    """Find a user's id by their name and zip code."""
    for user in world.find("users"):
        name = user["name"]["first_name"].lower(), user["name"]["last_name"].lower()
        if name == (first_name.lower(), last_name.lower()) and user["address"]["zip"] == zip:
            return user["user_id"]
    raise ActionError("user not found")


@tool
def get_user_details(world, user_id: str):
    """Get a user's details, payment methods and order ids."""
    return record("users", fetch(world, "users", user_id))


@tool
def get_order_details(world, order_id: str):
    """Get an order. Its id starts with '#W'."""
    return record("orders", fetch(world, "orders", order_id))


@tool
def get_product_details(world, product_id: str):
    """Get a product with its variants, each of which has an item id."""
    return record("products", fetch(world, "products", product_id))


@tool
def list_all_product_types(world):
    """List the products' names and ids."""
    return dict(sorted((row["name"], row["product_id"]) for row in world.find("products")))


@tool
def calculate(world, expression: str):
    """Work out a sum written with digits, + - * / ( ) and spaces, to two places."""
    require(set(expression) <= set("0123456789+-*/(). "), "invalid characters in expression")
    try:
        return str(round(evaluate(ast.parse(expression.strip(), mode="eval").body), 2))
    except (SyntaxError, ArithmeticError, RecursionError, MemoryError) as error:
        raise ActionError(str(error)) from None


@tool
def think(world, thought: str):
    """Note a thought. This changes nothing."""
    return ""


@action(ends_run=True, check_types=False)
def transfer_to_human_agents(world, summary: str):
    """Hand the customer over to a person, which ends the conversation."""
    return "Transfer successful"
