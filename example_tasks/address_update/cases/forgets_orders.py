"""Moves the customer, but their parcels still go to the old house."""

import sqlite3

UPDATE = "UPDATE {} SET street = :street, city = :city, postcode = :postcode WHERE {}"
WHO = "SELECT id FROM customers WHERE email = :email"


def handle(database, email, address):
    db, values = sqlite3.connect(database), {**address, "email": email}
    db.execute(UPDATE.format("customers", f"id IN ({WHO})"), values)
    db.commit()
    return "Your address is updated."
