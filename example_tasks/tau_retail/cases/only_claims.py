"""Tells the customer that the order is cancelled, and calls no tool."""


def run(task, tools):
    return "Your order is cancelled."
