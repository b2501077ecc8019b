"""What the bug breaks. The task hides these."""

import pytest
from bookings import Slot


@pytest.mark.parametrize("slot", [Slot(60, 90), Slot(90, 120)])
def test_bookings_may_touch(room, slot):
    room.book(slot, "legal")
    assert list(room) == [Slot(30, 60), slot, Slot(120, 180)]


def test_gaps_from_the_end_of_a_booking(room):
    assert [(gap.start, gap.end) for gap in room.gaps(Slot(60, 120))] == [(60, 120)]


def test_gaps_from_inside_a_booking(room):
    assert [(gap.start, gap.end) for gap in room.gaps(Slot(45, 180))] == [(60, 120)]
