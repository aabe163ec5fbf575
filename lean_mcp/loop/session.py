"""One run of an agent, with a fresh context: what it is given, and what it reports.

A session that has had its turns or spent the budget is not cut off at once. The tool call that its
last response paid for is carried out, and the session ends before the reply can start another
request.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import anyio

from lean_mcp.loop.budget import Prices
from lean_mcp.loop.events import Call, Cost, Ended, Ending, Role, Text, Tick, Used
from lean_mcp.loop.journal import Journal

TOKEN_VARIABLE = "LEAN_MCP_TOKEN"

_TICK_SECONDS = 5
_SILENCE_SECONDS = 1800


@dataclass(frozen=True)
class Endpoint:
    """The tools, as MCP over HTTP."""

    url: str
    token: str
    seconds: float
    """How long a client must wait for a reply."""


@dataclass(frozen=True)
class SessionSpec:
    """What an agent is given for one session."""

    role: Role
    prompt: str
    problem: str
    working_file: Path
    folder: Path
    """The project if the agent may use its shell, and otherwise an empty folder."""
    shell: bool
    tools: Endpoint | None
    turns: int
    dollars: float
    """What is left, if the agent's own count of dollars is the one that counts."""


class Session:
    """Takes what a running agent reports, records it, and stops the agent at its limits."""

    def __init__(
        self, journal: Journal, turns: int, prices: Prices | None, spent: Callable[[], str]
    ) -> None:
        self.stopped: Ended | None = None
        """Why we ended it."""
        self.scope = anyio.CancelScope()
        self._journal, self._turns, self._prices, self._spent = journal, turns, prices, spent
        self._closing: Ending | None = None
        self.note_activity()

    def note_activity(self) -> None:
        self._last_activity = anyio.current_time()

    def say(self, text: str) -> None:
        if text.strip():
            self._journal.add(Text(text=text))

    def used(self, cost: Cost) -> None:
        """The session's whole cost so far."""
        cost = self._prices.of(cost) if self._prices else cost
        if cost != self._journal.record.iterations[-1].sessions[-1].cost:
            self._journal.add(Used(cost=cost))
        if self._spent():
            self._closing = "budget"

    def begin_turn(self) -> None:
        """One response too many comes only where none of our tools was called."""
        if self._closing:
            self.stop(self._closing)

    def count_turn(self) -> None:
        self._turns -= 1
        if self._turns <= 0:
            self._closing = self._closing or "turns"

    def called(self, call: Call) -> None:
        self.note_activity()
        self._journal.add(call)
        if self._closing:
            self.stop(self._closing)

    def stop(self, how: Ending, error: str = "") -> None:
        self.stopped = self.stopped or Ended(how=how, error=error)
        self.scope.cancel()

    async def enforce_time_limit(self, seconds: float) -> None:
        """Until it is cancelled. The ticks bound the time that a kill leaves uncounted."""
        with anyio.move_on_after(seconds - self._journal.seconds):
            while True:
                await anyio.sleep(_TICK_SECONDS)
                self._journal.add(Tick())
                if anyio.current_time() - self._last_activity > _SILENCE_SECONDS:
                    self.stop("transient", f"It was silent for {_SILENCE_SECONDS} s.")
        self.stop("budget")


class Agent(Protocol):
    name: str
    model: str | None
    reports_dollars: bool
    calls_are_turns: bool
    """It does not report its responses."""

    async def run(self, spec: SessionSpec, session: Session) -> Ended:
        """Cancelling ends its process."""


def http_failure(status: int | None) -> Ending:
    """With no status, the provider was not reached."""
    return (
        "transient" if status is None or status in (408, 409, 429) or status >= 500 else "lasting"
    )
