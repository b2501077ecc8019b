"""Generate the bundled sample: made-up records and tasks in τ-bench's form, and runs of them.

None of it is τ-bench's data. Each order has a user of its own, who asks for one thing.
"""

import json
import random

from prepare import HERE, write_data

COLOURS = ("black", "blue", "green")
PRODUCTS = ("Kettle", "Desk Lamp", "Rucksack")
ADDRESS = {"address1": "1 Sample Road", "address2": "", "city": "Sampleton", "state": "OH"}
ADDRESS |= {"country": "USA", "zip": "43001"}


def make_product(chance, number):
    variants = {}
    for place, colour in enumerate(COLOURS):
        item_id = f"{number + 1}0{place}"
        price = chance.randrange(100_000, 150_000) / 100
        variants[item_id] = {"item_id": item_id, "options": {"color": colour}}
        variants[item_id] |= {"available": True, "price": price}
    return {"name": PRODUCTS[number], "product_id": f"{number + 1}", "variants": variants}


def add_order(database, number, status):
    """Add a user with a black item on order, and return what a task needs to know of it."""
    user_id, order_id = f"sample_user_{number}", f"#W{number + 1:07}"
    product = list(database["products"].values())[number % len(PRODUCTS)]
    black, blue, _ = product["variants"].values()
    card, gift = f"credit_card_{number}", f"gift_card_{number}"
    database["users"][user_id] = {
        "name": {"first_name": "Sample", "last_name": f"User{number}"},
        "address": ADDRESS,
        "email": f"{user_id}@example.com",
        "payment_methods": {
            card: {"source": "credit_card", "id": card, "brand": "visa", "last_four": "0000"},
            gift: {"source": "gift_card", "id": gift, "balance": 2000},
        },
        "orders": [order_id],
    }
    item = {"name": product["name"], "product_id": product["product_id"]}
    item |= {key: black[key] for key in ("item_id", "price", "options")}
    paid = {"transaction_type": "payment", "amount": black["price"], "payment_method_id": card}
    database["orders"][order_id] = {
        "order_id": order_id,
        "user_id": user_id,
        "address": ADDRESS,
        "items": [item],
        "fulfillments": [],
        "status": status,
        "payment_history": [paid],
    }
    return order_id, [black["item_id"]], [blue["item_id"]], card, gift, black["price"]


def add_task(database, number, status, wish, name):
    order_id, old, new, card, gift, price = add_order(database, number, status)
    swap = {"item_ids": old, "new_item_ids": new, "payment_method_id": card}
    arguments = {
        "cancel_pending_order": {"reason": "no longer needed"},
        "modify_pending_order_payment": {"payment_method_id": gift},
        "return_delivered_order_items": {"item_ids": old, "payment_method_id": card},
        "get_order_details": {},
    }.get(name, swap)
    return {
        "task_id": number,
        "instruction": f"You are sample_user_{number}. For order {order_id}, you want to {wish}.",
        "actions": [{"name": name, "kwargs": {"order_id": order_id, **arguments}}],
        "outputs": [str(price)] if "know" in wish else [],
        "generated": True,
    }


def make_sample():
    chance = random.Random(0)
    products = [make_product(chance, number) for number in range(len(PRODUCTS))]
    database = {"orders": {}, "users": {}, "products": {p["product_id"]: p for p in products}}
    wishes = [
        ("pending", "cancel it, as it is no longer needed", "cancel_pending_order"),
        ("pending", "pay with your gift card instead", "modify_pending_order_payment"),
        ("pending", "have the blue one instead", "modify_pending_order_items"),
        ("delivered", "have the blue one instead", "exchange_delivered_order_items"),
        ("delivered", "return it, and know the refund", "return_delivered_order_items"),
        ("processed", "know what you paid", "get_order_details"),
    ]
    return database, [add_task(database, number, *wish) for number, wish in enumerate(wishes)]


def make_runs(tasks):
    """The reference's actions as runs, but with no reply: so those that need one fail."""
    return [
        {"task_id": task["task_id"], "agent": "generated", "actions": task["actions"]}
        for task in tasks
    ]


if __name__ == "__main__":
    sample, sample_tasks = make_sample()
    write_data(HERE, "generated_sample", sample, sample_tasks)
    runs = "".join(json.dumps(run) + "\n" for run in make_runs(sample_tasks))
    (HERE / "sample_runs.jsonl").write_text(runs)
