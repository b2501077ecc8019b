"""Await something of the other process. Each process runs its own event loop.

The end that awaits asks again and again whether the result is there. Meanwhile its other tasks
run, and so do callbacks.
"""

from __future__ import annotations

import sys
from collections.abc import Awaitable
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio

_SLICE_S = 0.002
_SETTLING_TURNS = 5
_Outcome = tuple[object, BaseException | None]


def running_loop() -> asyncio.AbstractEventLoop | None:
    module = sys.modules.get("asyncio.events")  # importing asyncio is slow
    return module._get_running_loop() if module else None


@cache
def own_loop() -> asyncio.AbstractEventLoop:
    """It runs only while the other process waits for it."""
    import asyncio

    return asyncio.new_event_loop()


class Awaiting:
    """One of our awaitables, as the other process gets it."""

    def __init__(self, awaitable: Awaitable[object]) -> None:
        self._awaitable = awaitable
        self._task: asyncio.Task[_Outcome] | None = None

    def poll(self, cancel: bool) -> tuple[object, ...]:
        """Nothing until it is done. Then its value, or its exception is raised."""
        import asyncio

        loop = running_loop()
        is_ours_to_run = not (loop and loop.is_running())
        if self._task is None:
            self._task = (loop or own_loop()).create_task(self._outcome())
        if cancel:
            self._task.cancel()
        if is_ours_to_run and not self._task.done():
            asyncio._set_running_loop(None)
            try:
                own_loop().run_until_complete(asyncio.wait([self._task], timeout=_SLICE_S))
            finally:
                asyncio._set_running_loop(loop)
        if not self._task.done():
            return ()
        value, error = self._task.result()
        if error is not None:
            raise error
        return (value,)

    async def _outcome(self) -> _Outcome:
        try:
            return await self._awaitable, None
        except BaseException as error:  # a task would let SystemExit stop the loop
            return None, error


async def wait_for(awaiting: Any) -> object:
    """`awaiting` is a proxy of an `Awaiting`."""
    import asyncio

    cancel, turns = False, 0
    while not (outcome := awaiting.poll(cancel)):
        cancel, turns = False, turns + 1
        if running_loop() is None:
            continue
        try:
            await asyncio.sleep(0 if turns < _SETTLING_TURNS else _SLICE_S / 2)
        except asyncio.CancelledError:
            cancel = True
    return outcome[0]
