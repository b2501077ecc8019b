"""Book one room, by the minute."""

from bookings.room import Clash, Room
from bookings.slot import Slot

__all__ = ["Clash", "Room", "Slot"]
