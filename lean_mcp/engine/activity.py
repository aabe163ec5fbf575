"""What one call is doing, for whoever waits on it. Layers below the server write to it."""

from collections.abc import Awaitable, Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field

import anyio

from lean_mcp.engine.report import Command


@dataclass(eq=False)
class Activity:
    agent: Hashable = None
    """Who called. Agents take turns at the workers."""
    status: str = ""
    finished: list[Command] = field(default_factory=list)
    """The commands with something to report that Lean has finished so far."""
    detached: bool = False
    """The caller was told RUNNING, so a newer version of the text may take over its worker."""
    following: "Activity | None" = None
    """The call that is already doing the work that this one waits for."""
    inputs: dict[object, Callable[[], Awaitable[bool]]] = field(default_factory=dict)
    """For each thing that the call has read, a test of whether it is still the same."""
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)

    async def current(self) -> bool:
        return all([await unchanged() for unchanged in list(self.inputs.values())])


ACTIVITY: ContextVar[Activity] = ContextVar("activity")


def activity() -> Activity:
    """The running call's activity. Outside the server nobody watches, and a fresh one does."""
    return ACTIVITY.get(None) or Activity()
