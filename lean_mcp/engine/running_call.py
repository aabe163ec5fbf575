"""How far Lean has got with one request, for a status or for the error if it is stopped."""

import secrets
import textwrap
from dataclasses import dataclass, field
from typing import Literal

import anyio

from lean_mcp.engine.activity import Activity
from lean_mcp.engine.results import CommandResult, RunningSyntax, Stopped
from lean_mcp.engine.source import Source
from lean_mcp.system.process import ChildDied


@dataclass
class RunningCall:
    """One request, and what its events have said so far."""

    source: Source
    watcher: Activity
    deadline: float
    seconds: float
    tactic_seconds: float | None
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    unfinished: dict[int, str] = field(default_factory=dict)
    """The name of each running command, by line."""
    running: RunningSyntax | None = None
    began: float = field(default_factory=anyio.current_time)
    stored: float = 0.0
    """When the worker last kept the text as a document."""
    in_tactic: bool = False
    inexact: bool = False
    elaborated: int = 0
    finished: dict[int, CommandResult] = field(default_factory=dict)

    def where(self) -> str:
        hidden = self.source.hidden_lines

        def place(name: str, line: int) -> str:
            at = f"line {line - hidden}" if line > hidden else f"line {line} of the context"
            return f"{name}, {at}" if name else at

        if self.running and self.running.command in self.unfinished:
            name = self.unfinished[self.running.command]
            first = self.running.text.partition("\n")[0]
            return f"{place(name, self.running.line)}: {textwrap.shorten(first, 120)}"
        return " or ".join(place(name, line) for line, name in list(self.unfinished.items())[:3])

    def stopped(self, what: str) -> str:
        return f"{what} in {where}" if (where := self.where()) else what

    def error(self, kind: Literal["timeout", "crash"], description: str) -> Stopped:
        return Stopped(kind, description, [*self.finished.values()], self.in_tactic)

    def crash(self, death: ChildDied) -> Stopped:
        said = "\n".join(death.output.splitlines()[-3:])
        error = self.error("crash", f"{self.stopped(f'Lean {death.reason}')}\n{said}".strip())
        error.quit = death.code == 0
        return error
