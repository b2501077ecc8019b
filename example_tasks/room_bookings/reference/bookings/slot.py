from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Slot:
    """The minutes from `start` up to, but not including, `end`."""

    start: int
    end: int

    def __post_init__(self):
        if self.end <= self.start:
            raise ValueError("a slot must end after it starts")

    def __len__(self):
        return self.end - self.start

    def overlaps(self, other):
        return self.start < other.end and other.start < self.end
