"""The declarations of a text, as Lean's parser sees them."""

from dataclasses import dataclass

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.source import Source


@dataclass(frozen=True)
class Declaration:
    """Offsets are in bytes: its keyword, its `:=` or first alternative, and its end."""

    name: str
    line: int
    head: int
    body: int
    end: int
    limit: int | None = None
    """Set if a syntax error hides its real end: where the next command starts."""


async def declarations(
    ws: Workspace, source: Source, name: str | None = None, timeout: float | None = None
) -> list[Declaration]:
    """All of them, or at least those that `name` could mean. No proof is run."""
    reply = await (await ws.engine()).call("declarations", source, {"name": name}, timeout)
    return [Declaration(**found) for found in reply["declarations"]]
