import asyncio
import concurrent.futures
import contextlib
import functools
import inspect
import json
import logging
import os
import sys
import time
import warnings

RATE = 2
SETTINGS = {"unit": "m"}


def same(value):
    return value


def copy_of(value):
    return [value][:]


def kind(value):
    return type(value).__name__


def scale(number: int, *, by=1) -> int:
    """Multiply by the rate."""
    return number * RATE * by


def quadruple(number):
    return scale(scale(number))


def unit():
    return SETTINGS["unit"]


def apply(function, *args, **kwargs):
    return function(*args, **kwargs)


def call_method(target, name, *args):
    return getattr(target, name)(*args)


def sort_rows(rows, key=None):
    for row in rows:
        row.sort(key=key)


def double_in_place(array):
    array *= 2


def rename(target, name):
    target.name = name


def parameters(function):
    return list(inspect.signature(function).parameters), inspect.iscoroutinefunction(function)


def memoize(function):
    cache = {}

    @functools.wraps(function)
    def wrapper(number):
        if number not in cache:
            cache[number] = function(number)
        return cache[number]

    wrapper.cache = cache
    return wrapper


def countdown(start):
    while start:
        start = (yield start) or start - 1
    return "done"


def take(count, items):
    return [next(items) for _ in range(count)]


@contextlib.contextmanager
def ignoring(error, log):
    try:
        yield "inside"
    except error as caught:
        log.append(str(caught))


def parse(text):
    try:
        return json.loads(text)
    except ValueError as error:
        raise LookupError("unreadable") from error


def leave(status):
    sys.exit(status)


def greet():
    print(f"Hello, {input()}.")
    print("done", file=sys.stderr)


def old():
    warnings.warn("use new()", DeprecationWarning, stacklevel=2)


def chatter():
    logging.getLogger("zoo").debug("%s animals", 3)


def save(path, text):
    with open(path, "w") as file:
        file.write(text)


def variable(name):
    return os.environ.get(name)


def now():
    return time.time()


def in_threads(function, items):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, items))


async def slowly(value):
    await asyncio.sleep(0.01)
    if value is None:
        raise ValueError("nothing")
    return value


async def awaiting(function):
    return await function(1) + 1


async def ticks(count):
    for number in range(count):
        yield await slowly(number)
