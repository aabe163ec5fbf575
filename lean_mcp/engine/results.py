"""Lean's results as Python values. Lines and columns start at 1, and columns count characters."""

from dataclasses import dataclass, field
from typing import Any, Literal

from lean_mcp.errors import LeanMcpError

ONLY_SORRY = "closes the goal only with `sorry`"
"""The error of a tried tactic that gives up, as `Worker/Try.lean` words it."""


@dataclass(frozen=True)
class Diagnostic:
    severity: Literal["error", "warning", "info"]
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

    @classmethod
    def read(cls, note: dict[str, Any], declaration: str = "") -> "Diagnostic":
        return cls(
            note["severity"],
            note["line"],
            note["column"],
            note["text"],
            declaration,
            end_line=note["endLine"],
            end_column=note["endColumn"],
            sorry=note["sorry"],
            error=note["error"],
        )


@dataclass(frozen=True)
class Hole:
    """A `sorry`. One that is written nowhere in the text has no goal and no state."""

    line: int
    column: int
    goal: str = ""
    declaration: str = ""
    state: str | None = None


@dataclass(frozen=True)
class CommandResult:
    line: int
    name: str
    diagnostics: list[Diagnostic]
    holes: list[Hole]

    @property
    def failed(self) -> bool:
        return any(note.severity == "error" for note in self.diagnostics)

    @classmethod
    def read(cls, data: dict[str, Any]) -> "CommandResult":
        name = data["name"]
        # After `<;>`, one `sorry` stands for several goals.
        goals: dict[tuple[int, int], list[str]] = {}
        for hole in data["holes"]:
            goals.setdefault((hole["line"], hole["column"]), []).append(hole["goal"])
        command = cls(
            data["line"],
            name,
            [Diagnostic.read(note, name) for note in data["notes"]],
            [Hole(*place, "\n\n".join(texts), name) for place, texts in goals.items()],
        )
        # An error leaves a `sorry` in the term too, but that one is already reported.
        if data["sorry"] and not command.holes and not command.failed:
            command.holes.append(Hole(command.line, 1, declaration=name))
        return command


@dataclass(eq=False)
class Stopped(Exception):
    """Lean did not finish. The description says why, and what was running."""

    kind: Literal["timeout", "crash"]
    description: str
    finished: list[CommandResult] = field(default_factory=list)
    in_tactic: bool = False
    """It was running a tactic that was being tried, rather than the text before it."""
    loading: bool = False
    """It was still loading the imports, so the text is not to blame."""

    def __str__(self) -> str:
        return self.description


class Unsupported(LeanMcpError):
    """The engine in use, Lean's language server, cannot serve this operation."""

    def __init__(self, feature: str) -> None:
        super().__init__(
            f"Lean's language server is in use in place of lean-mcp's worker, and lacks {feature}. "
            "`lean-mcp doctor` says why, and what else it lacks."
        )
