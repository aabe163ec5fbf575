"""What one call is doing, for whoever waits on it. Layers below the server write to it."""

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from anyio.lowlevel import checkpoint_if_cancelled

from lean_mcp.engine.results import CommandResult, RunningSyntax

KEPT_SECONDS = 600.0
"""How long a result, or a write that is ready, waits for its caller to come back."""


class SharedAgent(str):
    """Names several sessions that count as one agent, though each reads only its own replies."""


@dataclass(frozen=True)
class Write:
    before: bytes | None
    after: bytes | None
    """Either is None for no file."""


@dataclass(eq=False)
class Activity:
    agent: Hashable = None
    """Who called. Agents take turns at the workers."""
    status: str = ""
    finished: list[CommandResult] = field(default_factory=list)
    """The commands with something to report that Lean has finished so far."""
    running: RunningSyntax | None = None
    """What Lean was working on when it was last asked."""
    detached: bool = False
    """The caller was told RUNNING, so a newer version of the text may take over its worker."""
    following: "Activity | None" = None
    """The call that is already doing the work that this one waits for."""
    inputs: dict[object, Callable[[], bool]] = field(default_factory=dict)
    """For each thing that the call has read, a quick test of whether it is still the same."""
    unknown_inputs: bool = False
    """Its result also rests on files that it cannot name, as when an import does not build."""
    written: dict[Path, Write] = field(default_factory=dict)
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    caller: "Activity | None" = None
    """The call that this is a part of."""
    on_delivery: Callable[[], None] = lambda: None
    """Runs when the call's reply is handed to its caller."""
    _news: anyio.Event | None = None

    def aside(self) -> "Activity":
        """For work on another file, whose partial results are not this call's."""
        return Activity(
            self.agent, inputs=self.inputs, scope=self.scope, caller=self.caller or self
        )

    def current(self) -> bool:
        return all(unchanged() for unchanged in self.inputs.values())

    def announce(self) -> None:
        """Wakes those who wait in `until`."""
        if self._news:
            self._news.set()
            self._news = None

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            self._news = self._news or anyio.Event()
            await self._news.wait()

    async def attended(self) -> None:
        """Waits until the caller is there, who must hear whether a write was made.

        Write before the next `await`. The call is cancelled if its caller never comes back.
        """
        with anyio.move_on_after(KEPT_SECONDS):
            await self.until(lambda: not self.detached)
        if self.detached:
            self.scope.cancel()
        await checkpoint_if_cancelled()


ACTIVITY: ContextVar[Activity] = ContextVar("activity")


def activity() -> Activity:
    """The running call's activity. Outside the server nobody watches, and a fresh one does."""
    return ACTIVITY.get(None) or Activity()
