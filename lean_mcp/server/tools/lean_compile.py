"""The `lean_compile` tool: checks a file, a folder or the project."""

from pydantic import Field

from lean_mcp.api.compile import compile_file
from lean_mcp.api.project_status import compile_folder, is_folder
from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.server.operation import Effects
from lean_mcp.server.replies.agent_reply import agent_reply
from lean_mcp.server.replies.project_text import project_reply
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.tool import Arguments, Seconds, Tool


class CompileArguments(Arguments):
    path: str | None = Field(None, description="A file or folder; omit for the project")
    timeout: Seconds | None = None
    profile: bool = Field(False, description="List the slowest declarations and tactics")

    def effects(self) -> Effects:
        return Effects(finishes_edits_of=self.path or ".")


async def _compile(ws: Workspace, args: CompileArguments) -> Reply:
    if args.path is None or is_folder(ws, args.path):
        if args.profile:
            raise LeanMcpError("`profile` is for one file.")
        return project_reply(await compile_folder(ws, args.path, timeout=args.timeout))
    report = await compile_file(ws, args.path, timeout=args.timeout, profile=args.profile)
    return await agent_reply(ws, report)


TOOL = Tool(
    "lean_compile",
    "Check a file or project: PASS, SORRY or FAIL, with errors and each sorry's goal and state.",
    CompileArguments,
    _compile,
)
