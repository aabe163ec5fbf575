"""The `lean_edit` tool: changes files, then checks them."""

from pathlib import Path
from typing import Any

from pydantic import Field

from lean_mcp.api.compile import compile_file
from lean_mcp.api.edit_files import MOST_EDITS, Edit, edit_file, edit_files, files_of
from lean_mcp.api.project_status import compile_files
from lean_mcp.api.undo import undo
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import activity
from lean_mcp.errors import LeanMcpError
from lean_mcp.server.operation import Effects, FileEdit, Once
from lean_mcp.server.replies.agent_reply import agent_reply
from lean_mcp.server.replies.fitting import MAX_BYTES, clip, size
from lean_mcp.server.replies.fix_text import under_head, undone_reply
from lean_mcp.server.replies.project_text import project_reply
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.tool import Arguments, Position, Seconds, Tool


class OneEdit(Arguments):
    path: str | None = None
    old: str | None = None
    new: str | None = None
    line: Position | None = None
    all: bool = False
    declaration: str | None = None
    proof: str | None = None
    text: str | None = None


class EditArguments(OneEdit):
    line: Position | None = Field(None, description="Picks a match")
    all: bool = Field(False, description="Every match")
    proof: str | None = Field(None, description="Text after :=. An old where etc. stays")
    text: str | None = Field(None, description="Whole file")
    edits: list[OneEdit] | None = Field(
        None, description="In order, all or none", min_length=1, max_length=MOST_EDITS
    )
    undo: bool = Field(False, description="Take back your last write")
    timeout: Seconds | None = None

    def effects(self) -> Effects:
        async def check(ws: Workspace) -> Reply:
            files = list(activity().written)
            if self.undo:
                return await _undone(ws, files, self.timeout)
            return await _checked(ws, files, self.timeout)

        listed = self.edits or [self]
        paths = tuple(one.path or self.path or "." for one in listed)
        new = tuple(one.new if one.text is None else one.text for one in listed)
        change = self.model_dump(
            exclude={"path": True, "timeout": True, "edits": {"__all__": {"path"}}}
        )
        return Effects(edit=FileEdit(paths, new), once=Once(change, check))

    def listed(self) -> list[Edit]:
        """An item of `edits` that has no `path` takes the call's."""
        edits = []
        for one in self.edits or [self]:
            if (path := one.path or self.path) is None:
                raise LeanMcpError(f"Nothing changed: give {'each edit a ' * (one != self)}`path`.")
            edits.append(Edit(path, **_change(one)))
        return edits


def _change(one: OneEdit) -> dict[str, Any]:
    return one.model_dump(include={*OneEdit.model_fields} - {"path"}, exclude_defaults=True)


async def _edit(ws: Workspace, args: EditArguments) -> Reply:
    if args.undo:
        if args.edits or _change(args):
            raise LeanMcpError("Nothing changed: `undo` takes only `path`.")
        return await _undone(ws, await undo(ws, args.path), args.timeout)
    if args.edits and _change(args):
        raise LeanMcpError("Nothing changed: with `edits`, put every change in the list.")
    edits = args.listed()
    if args.edits and len(files_of(ws, edits)) > 1:
        whole = await edit_files(ws, edits, timeout=args.timeout)
        told = clip("\n".join(whole.notes), 1000)
        return under_head(project_reply(whole.report, MAX_BYTES - size(told)), told)
    done = await edit_file(ws, edits, timeout=args.timeout)
    told = clip("\n".join(done.notes), 1000)
    return under_head(await agent_reply(ws, done.report, MAX_BYTES - size(told), edited=True), told)


async def _checked(
    ws: Workspace, files: list[Path], timeout: float | None, room: int = MAX_BYTES
) -> Reply:
    if files[1:]:
        return project_reply(await compile_files(ws, files, timeout=timeout), room)
    return await agent_reply(ws, await compile_file(ws, str(files[0]), timeout=timeout), room)


async def _undone(ws: Workspace, files: list[Path], timeout: float | None) -> Reply:
    return await undone_reply(ws, files, lambda left, room: _checked(ws, left, timeout, room))


TOOL = Tool(
    "lean_edit",
    "Edit, then compile. Give old+new, declaration+proof, declaration+new (all of it, docstring "
    "too; empty deletes) or text.",
    EditArguments,
    _edit,
    read_only=False,
)
