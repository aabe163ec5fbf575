"""Lean's results as Python values. Lines and columns start at 1, and columns count characters."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from lean_mcp.engine.operations.request import Wire
from lean_mcp.errors import LeanMcpError, Unfinished

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Diagnostic:
    severity: Severity
    line: int
    column: int
    text: str
    declaration: str = ""
    path: str | None = None
    """Set for an error in an imported file."""
    end_line: int = 0
    end_column: int = 0
    sorry: bool = False
    """This is Lean's warning that a declaration uses `sorry`."""
    error: str | None = None
    """The name that Lean gives this kind of error."""
    hints: tuple[str, ...] = ()
    """For an unknown name: the closest real ones, or the missing import. These are not Lean's."""


@dataclass(frozen=True)
class Hole:
    """A `sorry`. One that is written nowhere in the text has no goal and no state."""

    line: int
    column: int
    goal: str = ""
    declaration: str = ""
    state: str | None = None


class Note(Wire):
    """A message, as Lean sends it."""

    severity: Severity
    line: int
    column: int
    end_line: int
    end_column: int
    text: str
    sorry: bool = False
    """This is Lean's warning that a declaration uses `sorry`. It can come as an error."""
    error: str | None = None
    """The name that Lean gives this kind of error."""

    def diagnostic(self, declaration: str = "") -> Diagnostic:
        return Diagnostic(
            self.severity,
            self.line,
            self.column,
            self.text,
            declaration,
            end_line=self.end_line,
            end_column=self.end_column,
            sorry=self.sorry,
            error=self.error,
        )


class SorryGoal(Wire):
    """A goal that a written `sorry` stands for. After `<;>`, one stands for several."""

    line: int
    column: int
    goal: str


class CommandResult(Wire):
    line: int
    name: str
    notes: Sequence[Note]
    sorry: bool
    """What it declares has a `sorry` in it, written or not."""
    goals: Sequence[SorryGoal] = msgspec.field(default=(), name="holes")

    @property
    def failed(self) -> bool:
        return any(note.severity == "error" for note in self.notes)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [note.diagnostic(self.name) for note in self.notes]

    @property
    def holes(self) -> list[Hole]:
        # An error leaves a `sorry` in the term too, but that one is already reported.
        if self.sorry and not self.goals and not self.failed:
            return [Hole(self.line, 1, declaration=self.name)]
        places: dict[tuple[int, int], list[str]] = {}
        for found in self.goals:
            places.setdefault((found.line, found.column), []).append(found.goal)
        return [Hole(*place, "\n\n".join(texts), self.name) for place, texts in places.items()]


class RunningSyntax(Wire):
    """The part of a command that runs now."""

    command: int
    """The command's first line."""
    line: int
    text: str


@dataclass(eq=False)
class Stopped(Unfinished):
    """Lean ran out of time, or died. The description says why, and what was running."""

    kind: Literal["timeout", "crash"]
    description: str
    finished: list[CommandResult] = field(default_factory=list)
    in_tactic: bool = False
    """It was running a tactic that was being tried, rather than the text before it."""
    loading: bool = False
    """It was still loading the imports or a part of the worker, so the text is not to blame."""
    quit: bool = False
    """The process ended itself, as a worker does if the work of an earlier call never stops."""

    def __str__(self) -> str:
        return f"Lean did not finish: {self.description}"


class Unsupported(LeanMcpError):
    """The backend in use cannot serve this request. The message names the feature."""
