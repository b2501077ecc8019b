"""Use the submission's modules from a check, while they live in the sandbox.

Each process is a `Peer`. It sends plain data by value and all else by handle, and stands in for
the other's objects with proxies.

| Where | Modules |
|---|---|
| Both ends | `channel`, `peer`, `endpoint`, `encoding`, `handles`, `containers`, `values`, |
| | `exceptions`, `names`, `classes`, `operations`, `coroutines`, `surroundings` |
| The sandbox | `server`, `lookalike` |
| The worker | `client`, `process`, `modules`, `access`, `decoys`, `plain_data`, `audit_hook` |

The submission shares its process with `server`, and can replace all of it. So only the code that
runs in the worker protects a score, and it takes every message to be hostile.
"""
