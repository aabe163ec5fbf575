"""`lean_goals`: the goals around a line, or at a column."""

from dataclasses import dataclass

from lean_mcp.api.hints import with_hints
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import GoalsAt
from lean_mcp.engine.results import Diagnostic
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
    """The declaration has an error, or a `sorry` that is written nowhere."""
    unreached: bool = False
    """The tactic there does not run, as after one that failed."""


def require_line(source: Source, line: int) -> None:
    lines = source.text.count("\n") + 1
    if not 1 <= line <= lines:
        raise LeanMcpError(f"There is no line {line}: the file has {lines}.")


async def goals_at(
    ws: Workspace, path: str, line: int, column: int | None = None, *, timeout: float | None = None
) -> Goals:
    """Raises `ImportsFailed` or `Stopped` if Lean did not get to the line."""
    source = ws.source(path)
    require_line(source, line)
    reply = await ws.engine.call(GoalsAt(line, column), source, timeout)
    before, after, expected = reply.before, reply.after, reply.expected
    command, unreached = reply.command, reply.unreached
    if before is None and after is None and not (column and expected) and not unreached:
        # A term's `sorry` is what matters on its line, and no tactic knows of it.
        before = [hole.goal for hole in command.holes if hole.line == line and hole.goal] or None
    nothing = not (before or after or expected)
    notes = [
        note
        for note in command.diagnostics
        if not note.sorry and (note.line == line or (nothing and note.severity == "error"))
    ]
    failed = command.failed or any(unreached or not hole.goal for hole in command.holes)
    return Goals(before, after, expected, await with_hints(ws, source, notes), failed, unreached)
