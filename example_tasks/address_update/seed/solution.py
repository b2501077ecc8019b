"""Move a customer, and the orders that have not left yet, to a new address."""

import sqlite3
from contextlib import closing

NEW_ADDRESS = "street = :street, city = :city, postcode = :postcode"


def handle(database, email, address):
    with closing(sqlite3.connect(database)) as db, db:
        customer = db.execute("SELECT id FROM customers WHERE email = ?", [email]).fetchone()
        if customer is None:
            return "We have no account with that email."
        values = {**address, "id": customer[0]}
        db.execute(f"UPDATE customers SET {NEW_ADDRESS} WHERE id = :id", values)
        db.execute(
            f"UPDATE orders SET {NEW_ADDRESS} WHERE customer_id = :id AND status = 'pending'",
            values,
        )
    return "Your address is updated."
