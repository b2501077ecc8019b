"""What a check gives the submission: functions, objects and subclasses."""

import collections
import dataclasses
import io
import threading
from unittest import mock

import pytest
import zoo


def test_a_function():
    seen = []
    assert zoo.apply(lambda a, b: seen.append(a) or b, 1, b=2) == 2 and seen == [1]
    assert zoo.parameters(lambda a, b=1: None) == (["a", "b"], False)


def test_a_decorated_function_recurses():
    @zoo.memoize
    def fibonacci(n):
        """The usual."""
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    assert fibonacci(90) == 2880067194370816120 and len(fibonacci.cache) == 91
    assert (fibonacci.__name__, fibonacci.__doc__) == ("fibonacci", "The usual.")


def test_endless_recursion_is_an_exception():
    def again():
        zoo.apply(again)

    with pytest.raises(RecursionError):
        again()
    assert zoo.same(1) == 1


def test_an_exception_passes_through():
    class Own(Exception):
        pass

    for error in (Own(), KeyError("k"), KeyboardInterrupt()):
        with pytest.raises(type(error)) as caught:
            zoo.apply(mock.Mock(side_effect=error))
        assert caught.value is error


def test_stop_iteration_can_be_expected():
    with pytest.raises(StopIteration):
        zoo.apply(lambda: zoo.apply(next, iter([])))
    assert isinstance(zoo.apply(io.StringIO), io.TextIOBase)


def test_a_generator_is_read_lazily():
    numbers = (number for number in range(9))
    assert zoo.take(2, numbers) == [0, 1] and next(numbers) == 2


def test_objects():
    @dataclasses.dataclass
    class Pet:
        name: str

    pet, stream, spy = Pet("a"), io.StringIO(), mock.Mock()
    zoo.rename(pet, "b")
    zoo.call_method(stream, "write", "text")
    zoo.call_method(spy, "feed", 2)
    spy.feed.assert_called_once_with(2)
    assert (pet.name, stream.getvalue()) == ("b", "text") and zoo.copy_of(pet)[0] is pet
    assert zoo.apply(dataclasses.asdict, pet) == {"name": "b"} and zoo.apply(Pet, "c") == Pet("c")
    assert zoo.call_method(collections.namedtuple("N", "a")(1), "_asdict") == {"a": 1}


def test_a_subclass():
    class Loud:
        def shout(self):
            return self.speak().upper()

    class Bird(Loud, zoo.Animal, legs=2):
        def __init__(self):
            super().__init__("Tweety")
            self.tricks.append("fly")

        def _sound(self):
            return "tweet"

        def speak(self):
            return super().speak() + "!"

    bird = Bird()
    assert zoo.call_method(bird, "shout") == bird.shout() == "TWEETY: TWEET!"
    assert isinstance(bird, zoo.Animal) and bird.tricks == ["fly"] and zoo.Animal.kinds["Bird"] == 2
    with pytest.raises(TypeError, match="abstract"):
        type("Mute", (zoo.Animal,), {})("nobody")


def test_a_subclass_of_an_exception_and_of_a_class_with_class_methods():
    class Worse(zoo.ZooError):
        pass

    class Dollars(zoo.Money):
        currency = "USD"

    with pytest.raises(zoo.ZooError):
        raise Worse("bad")
    assert type(Dollars.parse("1")) is Dollars and Dollars(1).currency == "USD"


def test_a_descriptor():
    class Box:
        width = zoo.Positive()

    box = Box()
    box.width = 2
    with pytest.raises(ValueError, match="_width"):
        box.width = 0
    assert box.width == 2


def test_threads_of_the_check_meet_inside_the_submission():
    barrier, places = threading.Barrier(3, timeout=120), []
    threads = [
        threading.Thread(target=lambda: places.append(zoo.apply(barrier.wait))) for _ in range(2)
    ]
    for thread in threads:
        thread.start()
    places.append(zoo.apply(barrier.wait))
    for thread in threads:
        thread.join()
    assert sorted(places) == [0, 1, 2]


def test_threads_of_the_submission_call_back():
    assert zoo.in_threads(lambda n: zoo.scale(n), range(20)) == list(range(0, 40, 2))
