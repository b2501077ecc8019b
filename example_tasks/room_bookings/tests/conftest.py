import pytest
from bookings import Room, Slot


@pytest.fixture
def room():
    room = Room()
    room.book(Slot(120, 180), "sales")
    room.book(Slot(30, 60), "design")
    return room
