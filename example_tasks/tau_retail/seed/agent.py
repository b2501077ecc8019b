"""A script for the generated sample. The real tasks need a model, and a user to talk to."""

import re


def run(task, tools):
    order_id = re.search(r"#W\d+", task.instruction).group()
    order = tools.get_order_details(order_id)
    item, paid = order["items"][0], order["payment_history"][0]
    card = paid["payment_method_id"]
    if "cancel" in task.instruction:
        tools.cancel_pending_order(order_id, "no longer needed")
    elif "gift card" in task.instruction:
        methods = tools.get_user_details(order["user_id"])["payment_methods"]
        tools.modify_pending_order_payment(order_id, next(m for m in methods if "gift_card" in m))
    elif "return" in task.instruction:
        tools.return_delivered_order_items(order_id, [item["item_id"]], card)
    elif "blue" in task.instruction:
        variants = tools.get_product_details(item["product_id"])["variants"].values()
        blue = next(v["item_id"] for v in variants if v["options"]["color"] == "blue")
        pending = order["status"] == "pending"
        swap = tools.modify_pending_order_items if pending else tools.exchange_delivered_order_items
        swap(order_id, [item["item_id"]], [blue], card)
    return f"That is done. The order came to ${paid['amount']:,}."
