"""The text of `lean_fix` and of an undo: the verdict, what changed, and then the check."""

from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from lean_mcp.api.fixes.fixing import FileChanges, Fixed, FixedProject
from lean_mcp.api.workspace import Workspace
from lean_mcp.server.replies.agent_reply import agent_reply
from lean_mcp.server.replies.fitting import MAX_BYTES, clip, counted, share, size
from lean_mcp.server.replies.project_text import project_reply
from lean_mcp.server.replies.report_text import report_text
from lean_mcp.server.reply import Reply


async def fixed_reply(ws: Workspace, fixed: Fixed) -> Reply:
    lines = list(_lines(fixed))
    shown = share(lines, MAX_BYTES // 3)
    if rest := len(lines) - len(shown):
        shown.append(f"  and {counted(rest, 'line')} more")
    told = "\n".join(shown)
    return under_head(await agent_reply(ws, fixed.report, MAX_BYTES - size(told)), told)


def fixed_shell_reply(fixed: Fixed, room: int) -> Reply:
    reply = Reply(fixed.report.status, report_text(fixed.report, room))
    return under_head(reply, "\n".join(_lines(fixed)))


def fixed_project_reply(fixed: FixedProject, room: int) -> Reply:
    told = [f"{name}: " + "\n".join(_lines(done)) for name, done in fixed.files.items()]
    return under_head(project_reply(fixed.report, room), "\n".join(told) or "nothing changed")


async def undone_reply(
    ws: Workspace, files: list[Path], check: Callable[[list[Path], int], Awaitable[Reply]]
) -> Reply:
    """`check` gets the restored files, and the room for its reply."""
    told = clip(f"took back the write of {', '.join(map(ws.project.display, files))}", 600)
    if not (left := [file for file in files if file.exists()]):
        return Reply.of("NONE", f"{told}, which had created it")
    return under_head(await check(left, MAX_BYTES - size(told)), told)


def under_head(reply: Reply, told: str) -> Reply:
    head, _, rest = reply.text.partition("\n")
    return Reply(reply.status, "\n".join(filter(None, [head, told, rest])))


def _lines(done: FileChanges) -> Iterator[str]:
    why = f" ({done.stopped})" if done.stopped else ""
    yield f"changed{why}:" if done.written else f"nothing changed{why}"
    yield from (f"  line {note.line}: {note.what}" for note in done.changes)
    yield from (f"note, line {note.line}: {note.what}" for note in done.remarks)
