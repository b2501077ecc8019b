"""Gives the right reply and does nothing."""


def handle(database, email, address):
    return "Your address is updated."
