"""The declarations of a text, as Lean's parser sees them."""

from collections.abc import Sequence
from dataclasses import dataclass

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.source import Source


@dataclass(frozen=True)
class Declaration:
    """Offsets are in bytes: its keyword, its `:=` or first alternative, and its end.

    The fields after `end` are for one that was asked for by name.
    """

    name: str
    line: int
    head: int
    body: int
    end: int
    sound: bool = False
    """No syntax error, in it or just after it, can hide its real end."""
    pieces: Sequence[Sequence[int]] = ()
    """The start and stop of its body and of each clause after that, if the engine knows them."""
    commands: Sequence[str] = ()
    """The words that start a command there."""
    tactics: Sequence[str] = ()
    """The words that start a tactic or a term there."""


async def declarations(
    ws: Workspace, source: Source, name: str | None = None, timeout: float | None = None
) -> list[Declaration]:
    """All of them, or at least those that `name` could mean. No proof is run."""
    reply = await (await ws.engine()).call("declarations", source, {"name": name}, timeout)
    return [Declaration(**found) for found in reply["declarations"]]
