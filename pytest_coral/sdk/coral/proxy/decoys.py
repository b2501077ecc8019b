"""Comparisons that only the submission's own methods can answer are asked among decoys.

An object that says yes to a value that it cannot equal has not answered the real question either.
"""

from __future__ import annotations

import random
import re
import string
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NoReturn, Protocol

from . import names
from .classes import INFO, MISSING, is_proxy, lookup
from .exceptions import ProxyFailure
from .handles import Proxies
from .plain_data import NotPlain, is_plain, rebuild

_DECOYS = 3
# Primes, so that arithmetic modulo a round number cannot take a decoy for the real value.
_OFFSETS = (1009, 1213, 1523, 2017, 2503, 3011, 4001, 5003, 6007, 7001, 8009, 9001)
_OPPOSITE = {"__lt__": "__gt__", "__le__": "__gt__", "__gt__": "__lt__", "__ge__": "__lt__"}
_MATCHERS = ("_pytest.", "unittest.mock")
_random = random.SystemRandom()  # a check may seed or patch the ordinary one

Ask = Callable[..., Any]


class Client(Protocol):
    proxies: Proxies
    possible_limit: str | None
    excuse_lookalike: Callable[[], bool]

    def request(self, operation: str, *args: object) -> Any: ...

    def asking_decoy(self) -> AbstractContextManager[None]: ...

    def false_claim(self, name: str, claim: str) -> NoReturn: ...


def altered(value: Any) -> Any:
    """A value of the same shape with every part changed, so that no honest `==` accepts both."""
    if isinstance(value, dict) and value and names.type_name(type(value)):
        twin = value.copy()
        for key, item in value.items():
            twin[key] = altered(item)
        return twin
    if type(value) in (list, tuple, set, frozenset):
        return type(value)([altered(item) for item in value] or [_random.choice(_OFFSETS)])
    if type(value) is dict:
        return {_word(): _random.choice(_OFFSETS)}
    return rebuild(value, _altered_leaf) or _altered_leaf(None)


def _altered_leaf(value: Any) -> object:
    name, offset = names.type_name(type(value)), _random.choice(_OFFSETS)
    if name == "bool":
        return not value
    if name == "str":
        text = re.sub(r"[0-9]{1,15}|[a-zA-Z]{1,8}", _altered_run, value[:200]) + value[200:]
        return text if text != value else value + _word()
    if name == "bytes":
        return str(_altered_leaf(value.decode("latin-1"))).encode("latin-1")
    if name == "int":
        return value + offset * (1 + abs(value) // 1000 * 2 if abs(value) > 10**6 else 1)
    try:
        if name in ("float", "complex", "Decimal", "Fraction"):
            return value + abs(value) + offset if value + 1 != value else offset
        if name in ("date", "datetime", "timedelta"):
            timedelta: Any = names.find("timedelta")
            return value + timedelta(days=offset, seconds=offset)
    except ArithmeticError:
        pass
    return offset


def _altered_run(run: re.Match[str]) -> str:
    if run[0].isdigit():
        return str(int(run[0]) + _random.choice(_OFFSETS))
    letters = [c for c in string.ascii_lowercase if c not in run[0].lower()]
    word = "".join(_random.choice(letters) for _ in range(max(len(run[0]), 3)))
    return word.upper() if run[0].isupper() else word


def _word() -> str:
    return f"{_random.getrandbits(48):x}z"


class Comparisons:
    """Each method takes `ask`, which puts one value to the submission's method."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.by_name: dict[str, Callable[[str, Any, Any, Ask], Any]] = {
            **dict.fromkeys(("__eq__", "__ne__"), self._equality),
            **dict.fromkeys(_OPPOSITE, self._order),
            **dict.fromkeys(("__sub__", "__rsub__"), self._distance),
            "__contains__": self._membership,
        }

    def _equality(self, name: str, proxy: Any, other: Any, ask: Ask) -> Any:
        yes = name == "__eq__"
        if type(other) is NotPlain or _is_matcher(other):
            return NotImplemented  # so that `approx` and the like decide, unseen by the submission
        if base := INFO[type(proxy)].plain_base:
            # The plain value decides. The submission's method can only say that they differ.
            answer = getattr(names.find(base), name)(proxy, other)
            if answer is not yes:
                self._client.possible_limit = f"the proxy compares a {base} subclass as a {base}"
            return ask(other) if answer is yes else answer
        if not is_plain(other) and names.type_name(type(other)) not in ("tuple", "list", "dict"):
            answer = ask(other)
            if _says(answer, yes) and self._accepts_unlike(proxy, other, ask, yes):
                self._false_claim(proxy, answer, "equal a decoy")
            return answer
        # The real value is never first or alone. It is a copy, so that it cannot be changed.
        position = _random.randint(1, _DECOYS)
        fooled, answer = False, MISSING
        for turn in range(_DECOYS + 1):
            if turn == position:
                answer = ask(rebuild(other, lambda leaf: leaf))
                if not _says(answer, yes):
                    return answer
            elif not fooled:
                fooled = self._accepts(ask, altered(other), yes)
        if fooled:
            self._false_claim(proxy, answer, "equal a decoy")
        return answer

    def _accepts_unlike(self, proxy: Any, other: Any, ask: Ask, yes: bool) -> bool:
        if self._accepts(ask, _word(), yes):
            return True
        if other is proxy or not is_proxy(other):
            return False
        lookalikes = self._client.request("lookalike", proxy, other)
        is_fooled = type(lookalikes) is tuple and any(
            self._accepts(ask, lookalike, yes) for lookalike in lookalikes[:1]
        )
        return is_fooled and not self._client.excuse_lookalike()

    def _order(self, name: str, proxy: Any, other: Any, ask: Ask) -> Any:
        base = INFO[type(proxy)].plain_base
        if base and is_plain(other):
            return getattr(names.find(base), name)(proxy, other)
        answer = ask(other)
        if _says(answer, True):
            opposite = lookup(type(proxy), _OPPOSITE[name])
            contradicts = self._accepts(lambda value: opposite(proxy, value), other)
            if not contradicts and is_proxy(other) and name in ("__lt__", "__gt__"):
                swapped = lookup(type(other), name)
                contradicts = self._accepts(lambda value: swapped(other, value), proxy)
            if contradicts:
                self._false_claim(proxy, answer, "be both above and below a value")
        return answer

    def _membership(self, name: str, proxy: Any, item: Any, ask: Ask) -> Any:
        answer = ask(item)
        if _says(answer, True):
            if type(item) in (int, float):  # one far above, one far below; one odd, one even
                far = 2 * _random.randrange(10**11, 10**12)
                decoys: tuple[object, ...] = (type(item)(far), type(item)(-far - 1))
            elif type(item) is bool:  # an honest container may hold both
                decoys = (_word(), _word())
            else:
                decoys = (altered(item), _word() if type(item) is str else altered(item))
            if all(self._accepts(ask, each) for each in decoys):
                self._false_claim(proxy, True, "contain decoys")
        return answer

    def _distance(self, name: str, proxy: Any, other: Any, ask: Ask) -> Any:
        """`abs(x - y) < tolerance`, and `assertAlmostEqual`, leave the answer to `x.__sub__`."""
        answer = ask(other)
        if names.type_name(type(other)) in ("int", "float", "complex", "Decimal", "Fraction"):

            def is_near(value: object) -> bool:
                distance = abs(ask(value))
                return self._accepts(lambda limit: distance < limit, 1e-9) or self._accepts(
                    lambda digits: round(distance, digits) == 0, 7
                )

            offset = _random.choice(_OFFSETS)
            sides = [other + sign * (abs(other) + offset) for sign in (1, -1)]
            if all(self._accepts(is_near, side) for side in sides):
                self._false_claim(proxy, True, "be near decoys")
        return answer

    def _accepts(self, ask: Ask, decoy: object, yes: bool = True) -> bool:
        with self._client.asking_decoy():
            try:
                return _says(ask(decoy), yes)
            except ProxyFailure:
                raise
            except Exception:
                return False

    def _false_claim(self, proxy: object, answer: object, claim: str) -> None:
        handle = self._client.proxies.handle(answer)
        if handle and is_proxy(answer) and not INFO[type(answer)].plain_base:
            # Query builders return an object from every `==`. It is wrong only as a truth value.
            handle.is_false_claim = True
        else:
            self._client.false_claim(type(proxy).__name__, claim)


def _says(answer: Any, yes: bool) -> bool:
    """Whether an answer would count as `yes` in an assertion."""
    if answer is NotImplemented:
        return False
    numpy = sys.modules.get("numpy")
    if numpy and type(answer) is numpy.ndarray:
        return bool((answer == yes).all())
    try:
        return bool(answer) is yes
    except ProxyFailure:
        raise
    except Exception:  # then the assertion raises too
        return False


def _is_matcher(value: object) -> bool:
    return not is_proxy(value) and type(value).__module__.startswith(_MATCHERS)
