import abc
import asyncio
import collections.abc
import dataclasses
import enum
import functools
import typing


class ZooError(Exception):
    pass


class Escaped(ZooError, KeyError):
    def __init__(self, animal, *, cage):
        super().__init__(animal)
        self.cage = cage


class ZooWarning(UserWarning):
    pass


@functools.total_ordering
class Money:
    currency = "EUR"

    def __init__(self, cents):
        self.cents = cents

    @classmethod
    def parse(cls, text):
        return cls(round(float(text) * 100))

    @staticmethod
    def zero():
        return Money(0)

    @property
    def euros(self):
        return self.cents / 100

    @euros.setter
    def euros(self, value):
        self.cents = round(value * 100)

    def __eq__(self, other):
        return self.cents == getattr(other, "cents", other)

    def __lt__(self, other):
        return self.cents < getattr(other, "cents", other)

    def __hash__(self):
        return hash(self.cents)

    def __add__(self, other):
        return Money(self.cents + other.cents) if isinstance(other, Money) else NotImplemented

    def __sub__(self, other):
        return Money(self.cents - getattr(other, "cents", other))

    def __rmul__(self, factor):
        return Money(self.cents * factor)

    def __abs__(self):
        return Money(abs(self.cents))

    def __format__(self, spec):
        return format(self.euros, spec)

    def __repr__(self):
        return f"Money({self.cents})"


class Label:
    def __init__(self, text):
        self.text = text

    def __eq__(self, other):
        return self.text.lower() == getattr(other, "text", other).lower()


class Field:
    """Its `==` builds a query."""

    def __eq__(self, value):
        return lambda other: other == value


class Shelf(collections.abc.MutableMapping):
    def __init__(self, store):
        self.store = store

    def __getitem__(self, key):
        return self.store[key]

    def __setitem__(self, key, value):
        self.store[key] = value

    def __delitem__(self, key):
        del self.store[key]

    def __iter__(self):
        return iter(self.store)

    def __len__(self):
        return len(self.store)


class Animal(abc.ABC):
    kinds: typing.ClassVar = {}

    def __init_subclass__(cls, legs=4):
        Animal.kinds[cls.__name__] = legs

    def __init__(self, name):
        self.name, self.tricks = name, []

    @abc.abstractmethod
    def _sound(self): ...

    def speak(self):
        return f"{self.name}: {self._sound()}"


class Positive:
    def __set_name__(self, owner, name):
        self.name = f"_{name}"

    def __get__(self, instance, owner):
        return self if instance is None else getattr(instance, self.name)

    def __set__(self, instance, value):
        if value <= 0:
            raise ValueError(self.name)
        setattr(instance, self.name, value)


class Colour(enum.Enum):
    RED = 1
    GREEN = 2


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


@dataclasses.dataclass(frozen=True)
class Point:
    x: int
    y: int = 0


class Pair(typing.NamedTuple):
    left: object
    right: object


class Row(dict):
    def fill(self):
        self["filled"] = True


class Mailbox:
    def __init__(self):
        self._queue = asyncio.Queue()

    async def __aenter__(self):
        return self

    async def __aexit__(self, *error):
        self.closed = True

    async def put(self, item):
        await self._queue.put(item)

    async def get(self):
        return await self._queue.get()


class Tracked:
    alive = 0

    def __init__(self):
        Tracked.alive += 1

    def __del__(self):
        Tracked.alive -= 1
