"""What worked before the fix, and must still."""

import pytest
from bookings import Clash, Slot


def spans(slots):
    return [(slot.start, slot.end) for slot in slots]


def test_a_slot_has_a_length():
    assert len(Slot(10, 25)) == 15
    with pytest.raises(ValueError, match="must end after"):
        Slot(10, 10)


def test_a_clash_names_the_holder(room):
    with pytest.raises(Clash, match="design has the room") as clash:
        room.book(Slot(59, 70), "legal")
    assert clash.value.holder == "design"
    assert spans(room) == [(30, 60), (120, 180)]


def test_a_cancelled_slot_is_free(room):
    room.cancel(Slot(30, 60))
    room.book(Slot(40, 50), "legal")
    assert spans(room) == [(40, 50), (120, 180)]


def test_gaps(room):
    assert spans(room.gaps(Slot(0, 240))) == [(0, 30), (60, 120), (180, 240)]
    assert spans(room.gaps(Slot(30, 100))) == [(60, 100)]
