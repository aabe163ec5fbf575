"""Marks work done ahead of any call. Such work leaves the user's dependencies as they are."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import anyio

from lean_mcp.errors import LeanMcpError

_WARMING_UP = ContextVar("warming_up", default=False)
YIELDING: ContextVar[anyio.CancelScope | None] = ContextVar("yielding", default=None)
"""Set for a build that has low priority, and that a call may cancel through this scope."""


@contextmanager
def warming_up() -> Iterator[None]:
    token = _WARMING_UP.set(True)
    try:
        yield
    finally:
        _WARMING_UP.reset(token)


@contextmanager
def yielding(scope: anyio.CancelScope) -> Iterator[None]:
    token = YIELDING.set(scope)
    try:
        yield
    finally:
        YIELDING.reset(token)


def refuse_while_warming_up() -> None:
    """Stops background work that is about to fetch, move or build a dependency."""
    if _WARMING_UP.get():
        raise LeanMcpError("Dependencies are not changed in the background. Call again.")
