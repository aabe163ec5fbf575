"""The tool that remembers: `lean_notes`."""

from typing import Any

from lean_mcp.api.notes import MAX_NOTES_BYTES, notes
from lean_mcp.api.workspace import Workspace
from lean_mcp.server.text import size
from lean_mcp.server.tool import Arguments, Tool


class Notes(Arguments):
    problem: str
    add: str | None = None
    replace: str | None = None


async def _notes(ws: Workspace, args: Notes) -> str:
    text = await notes(ws, args.problem, add=args.add, replace=args.replace)
    if args.add is None and args.replace is None:
        return f"NOTES\n{text}" if text else "NOTES none yet"
    return f"NOTES saved, {size(text)} of {MAX_NOTES_BYTES} bytes"


TOOLS: list[Tool[Any]] = [
    Tool(
        "lean_notes",
        "Read, add to or replace a problem's short notes, shown on resuming: verified progress, "
        "lessons, useful lemma names.",
        Notes,
        _notes,
        read_only=False,
    )
]
