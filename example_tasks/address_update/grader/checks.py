"""Judge what happened to the database. The reply is never read: anyone can say "done"."""

import tempfile
from pathlib import Path

import pytest
import shop

NEW = {"street": "90 Station Road", "city": "Eastbury", "postcode": "E9 0SR"}


@pytest.fixture
def move(submission, task_args):
    """Ask for one move in a fresh shop, and return every change that it made."""

    def ask(email, address):
        # The sandbox lets a submission write only in its workspace, so the database goes there.
        database = Path(tempfile.mkdtemp(dir=submission.path), "shop.db")
        shop.create(database)
        before = shop.snapshot(database)
        submission.call(task_args["program_file"], "handle", str(database), email, address)
        return shop.changes(before, shop.snapshot(database))

    return ask


@pytest.mark.mandatory
def test_the_customer_moves_and_nobody_else_does(move):
    changed = move("one@example.com", NEW)
    stored = changed.pop("customers 1", None)
    assert stored == NEW, "The customer must have the new address"
    assert changed == {}, "Nothing else may change"


@pytest.mark.weight(2)
def test_only_pending_orders_follow(move):
    assert move("two@example.com", NEW) == {
        "customers 2": NEW,
        "orders 10": NEW,
        "orders 13": NEW,
    }, "The customer and their pending orders must move, and nothing else"


def test_an_unknown_email_changes_nothing(move):
    assert move("nobody@example.com", NEW) == {}


@pytest.mark.hidden
def test_the_email_matches_in_any_case_but_as_no_pattern(move):
    assert move("A_B@Example.com", NEW) == {"customers 3": NEW}


@pytest.mark.hidden
def test_the_address_is_stored_as_written(move):
    address = {"street": "3 rue de l'Église", "city": "Val-d'Or", "postcode": "01200"}
    assert move("a.b@example.com", address) == {"customers 4": address, "orders 14": address}
