"""The `lean_edit` tool: changes a file, then checks it."""

from pathlib import Path

from pydantic import Field

from lean_mcp.api.compile import compile_file
from lean_mcp.api.edit import replace_proof, replace_text
from lean_mcp.api.project_status import compile_folder, is_folder
from lean_mcp.api.undo import undo
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import activity
from lean_mcp.errors import LeanMcpError
from lean_mcp.server.operation import Effects, FileEdit, Once
from lean_mcp.server.replies.agent_reply import agent_reply
from lean_mcp.server.replies.fix_text import undone_reply
from lean_mcp.server.replies.project_text import project_reply
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.tool import Arguments, Position, Seconds, Tool


class EditArguments(Arguments):
    path: str | None = Field(None, description="Optional only for undo")
    old: str | None = None
    new: str | None = None
    line: Position | None = Field(None, description="Picks one of several matches")
    declaration: str | None = None
    proof: str | None = Field(
        None, description="The text after :=. An old where or termination_by stays if it has none"
    )
    undo: bool = Field(False, description="Take back the last lean_edit or lean_fix")
    timeout: Seconds | None = None

    def effects(self) -> Effects:
        async def check(ws: Workspace) -> Reply:
            if self.undo or self.path is None:
                return await _undone(ws, list(activity().written), self.timeout)
            return await agent_reply(ws, await compile_file(ws, self.path, timeout=self.timeout))

        new = None if self.declaration or self.undo else self.new or ""
        return Effects(
            edit=FileEdit((self.path or ".",), (new,)),
            once=Once(self.model_dump(exclude={"path", "timeout"}), check),
        )


async def _edit(ws: Workspace, args: EditArguments) -> Reply:
    match args:
        case EditArguments(undo=True, old=None, new=None, declaration=None, proof=None):
            return await _undone(ws, await undo(ws, args.path), args.timeout)
        case EditArguments(undo=True):
            raise LeanMcpError("Nothing changed: `undo` takes only `path`.")
        case EditArguments(path=str(path), new=str(new), declaration=None, proof=None):
            edit = replace_text(ws, path, args.old or "", new, args.line, timeout=args.timeout)
        case EditArguments(
            path=str(path), declaration=str(name), proof=str(proof), old=None, new=None
        ):
            edit = replace_proof(ws, path, name, proof, timeout=args.timeout)
        case EditArguments(path=None):
            raise LeanMcpError("Nothing changed: give `path`.")
        case _:
            raise LeanMcpError(
                "Nothing changed: give `old` and `new`, or `declaration` and `proof`."
            )
    return await agent_reply(ws, await edit)


async def _undone(ws: Workspace, files: list[Path], timeout: float | None) -> Reply:
    async def check(path: str, room: int) -> Reply:
        if is_folder(ws, path):
            return project_reply(await compile_folder(ws, path, timeout=timeout), room)
        return await agent_reply(ws, await compile_file(ws, path, timeout=timeout), room)

    return await undone_reply(ws, files, check)


TOOL = Tool(
    "lean_edit",
    "Replace old by new, or a declaration's proof, then compile. new alone creates a file.",
    EditArguments,
    _edit,
    read_only=False,
)
