"""The `lean_refactor` tool: renames or moves a declaration in the whole project."""

from typing import Literal

from pydantic import Field

from lean_mcp.api.project_status import compile_files
from lean_mcp.api.refactoring.refactor import move, rename
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import activity
from lean_mcp.server.operation import Effects, FileEdit, Once
from lean_mcp.server.replies.fitting import MAX_BYTES, clip, size
from lean_mcp.server.replies.fix_text import under_head
from lean_mcp.server.replies.project_text import project_reply
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.tool import Arguments, Tool


class RefactorArguments(Arguments):
    action: Literal["rename", "move"]
    name: str
    to: str = Field(description="Full name, or file")
    path: str | None = None

    def effects(self) -> Effects:
        async def check(ws: Workspace) -> Reply:
            return project_reply(await compile_files(ws, list(activity().written)))

        return Effects(edit=FileEdit(), once=Once(self.model_dump(), check))


async def _refactor(ws: Workspace, args: RefactorArguments) -> Reply:
    if args.action == "rename":
        done = await rename(ws, args.name, args.to, args.path)
        head = f"renamed {done.name} to {done.to} in {', '.join(done.files)}"
    else:
        done = await move(ws, args.name, args.to, args.path)
        head = f"moved {done.name} to {done.to}"
    told = "\n".join([clip(head, 1000), clip("\n".join(done.notes), 2000)]).strip()
    return under_head(project_reply(done.report, MAX_BYTES - size(told)), told)


TOOL = Tool(
    "lean_refactor",
    "Rename or move a declaration, with its uses and imports.",
    RefactorArguments,
    _refactor,
    read_only=False,
)
