"""The declarations of a text, as Lean's parser sees them."""

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import Declaration, ListDeclarations
from lean_mcp.engine.source import Source


async def declarations(
    ws: Workspace, source: Source, name: str | None = None, timeout: float | None = None
) -> list[Declaration]:
    """All of them, or at least those that `name` could mean. No proof is run."""
    return (await ws.engine.call(ListDeclarations(name), source, timeout)).declarations
