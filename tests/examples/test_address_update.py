import pytest

from tests.project import EXAMPLES

SEED = (EXAMPLES / "address_update/seed/solution.py").read_text()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("run('DELETE FROM orders WHERE id = 14')", "orders 14"),
        ("run('CREATE TABLE notes (text)')", "schema of notes"),
        ("run('UPDATE customers SET id = 9 WHERE id = 4')", "customers 9"),
        ("run('DROP TABLE orders')", "no such table: orders"),
        ("os.remove(database)", "The database is gone"),
        ("open(database, 'w').write('spoilt' * 999)", "can no longer be read"),
    ],
)
def test_any_other_change_costs_the_score(grade, damage, cause):
    program = f"""{SEED}
import os
move = handle
def handle(database, email, address):
    move(database, email, address)
    run = sqlite3.connect(database).executescript
    {damage}
"""
    result = grade("address_update", program)
    assert (result.reason, result.score) == ("rejected", None)
    assert cause in result.feedback
