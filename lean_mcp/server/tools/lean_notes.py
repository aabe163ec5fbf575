"""The `lean_notes` tool: a problem's memory between sessions."""

from lean_mcp.api.workspace import Workspace
from lean_mcp.problems.notes import MAX_NOTES_BYTES, notes
from lean_mcp.server.operation import Effects
from lean_mcp.server.replies.fitting import size
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.tool import Arguments, Tool


class NotesArguments(Arguments):
    problem: str
    add: str | None = None
    replace: str | None = None

    @property
    def writes(self) -> bool:
        return self.add is not None or self.replace is not None

    def effects(self) -> Effects:
        return Effects(problem=self.problem, stores=self.writes)


async def _notes(ws: Workspace, args: NotesArguments) -> Reply:
    text = await notes(ws, args.problem, add=args.add, replace=args.replace)
    if args.writes:
        return Reply.of("NOTES", f"saved, {size(text)} of {MAX_NOTES_BYTES} bytes")
    return Reply.of("NOTES", "", text) if text else Reply.of("NOTES", "none yet")


TOOL = Tool(
    "lean_notes",
    "Read, add to or replace a problem's short notes, shown on resuming: verified progress, "
    "lessons, useful lemma names.",
    NotesArguments,
    _notes,
    read_only=False,
)
