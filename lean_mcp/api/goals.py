"""`lean_goals`: the goals around a line, or at a column."""

from dataclasses import dataclass

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.report import Command, Diagnostic
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError


@dataclass(frozen=True)
class Goals:
    """`before` and `after` are None where no tactic ran. At a column there is only `before`."""

    before: list[str] | None
    after: list[str] | None
    expected: str | None
    """The expected type, in a term."""
    diagnostics: list[Diagnostic]
    """The messages of this line. With no goal to show, also the declaration's errors."""
    failed: bool
    """The declaration has an error."""


def require_line(source: Source, line: int) -> None:
    lines = source.text.count("\n") + 1
    if not 1 <= line <= lines:
        raise LeanMcpError(f"There is no line {line}: the file has {lines}.")


async def goals_at(
    ws: Workspace, path: str, line: int, column: int | None = None, *, timeout: float | None = None
) -> Goals:
    """Raises `ImportsFailed` or `Stopped` if Lean did not get to the line."""
    source = await ws.source(path)
    require_line(source, line)
    engine = await ws.engine()
    reply = await engine.call("goals", source, {"line": line, "column": column}, timeout)
    command = Command.read(reply["command"])
    nothing = not (reply["before"] or reply["after"] or reply["expected"])
    notes = [
        note
        for note in command.diagnostics
        if not note.sorry and (note.line == line or (nothing and note.severity == "error"))
    ]
    return Goals(reply["before"], reply["after"], reply["expected"], notes, command.failed)
