"""Messages between a launch's client, its supervisor, and its program's process before it starts.

They use `marshal`, as the first use of `json` costs each of those forks 35 page faults.
"""

from __future__ import annotations

import marshal
from functools import partial

from .. import wire

_VERSION = 4  # the client may be a newer Python


def _dumps(message: object) -> bytes:
    return marshal.dumps(message, _VERSION)  # type: ignore[arg-type]


send = partial(wire.send, dumps=_dumps)
receive = partial(wire.receive, loads=marshal.loads)
