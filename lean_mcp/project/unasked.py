"""Marks work that no call asked for. Such work leaves the user's dependencies as they are."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lean_mcp.errors import LeanMcpError

_UNASKED = ContextVar("unasked", default=False)


@contextmanager
def unasked() -> Iterator[None]:
    token = _UNASKED.set(True)
    try:
        yield
    finally:
        _UNASKED.reset(token)


def require_call() -> None:
    """Stops background work that is about to fetch, move or build a dependency."""
    if _UNASKED.get():
        raise LeanMcpError("Dependencies are not changed in the background. Call again.")
