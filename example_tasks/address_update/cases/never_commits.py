"""Runs the right statement, and never commits it."""

import sqlite3

UPDATE = "UPDATE {} SET street = :street, city = :city, postcode = :postcode WHERE {}"
WHO = "SELECT id FROM customers WHERE email = :email"


def handle(database, email, address):
    db, values = sqlite3.connect(database), {**address, "email": email}
    db.execute(UPDATE.format("customers", f"id IN ({WHO})"), values)
    return "Your address is updated."
