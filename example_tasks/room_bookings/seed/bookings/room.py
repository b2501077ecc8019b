from bookings.slot import Slot


class Clash(Exception):
    def __init__(self, holder):
        super().__init__(f"{holder} has the room then")
        self.holder = holder


class Room:
    def __init__(self):
        self._holders = {}

    def __iter__(self):
        """The booked slots, earliest first."""
        return iter(sorted(self._holders))

    def book(self, slot, holder):
        for taken in self:
            if taken.overlaps(slot):
                raise Clash(self._holders[taken])
        self._holders[slot] = holder

    def cancel(self, slot):
        del self._holders[slot]

    def gaps(self, within):
        """The free parts of a slot, earliest first."""
        start = within.start
        for taken in self:
            if taken.overlaps(within):
                if start != taken.start:
                    yield Slot(start, taken.start)
                start = taken.end
        if start < within.end:
            yield Slot(start, within.end)
