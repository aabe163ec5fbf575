"""The `lean_notes` tool: a problem's memory between sessions."""

from lean_mcp.api.workspace import Workspace
from lean_mcp.problems.notes import MAX_NOTES_BYTES, notes
from lean_mcp.server.replies.fitting import size
from lean_mcp.server.tools.tool import Arguments, Tool


class NotesArguments(Arguments):
    problem: str
    add: str | None = None
    replace: str | None = None


async def _notes(ws: Workspace, args: NotesArguments) -> str:
    text = await notes(ws, args.problem, add=args.add, replace=args.replace)
    if args.add is None and args.replace is None:
        return f"NOTES\n{text}" if text else "NOTES none yet"
    return f"NOTES saved, {size(text)} of {MAX_NOTES_BYTES} bytes"


TOOL = Tool(
    "lean_notes",
    "Read, add to or replace a problem's short notes, shown on resuming: verified progress, "
    "lessons, useful lemma names.",
    NotesArguments,
    _notes,
    read_only=False,
)
