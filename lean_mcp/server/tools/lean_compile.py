"""The `lean_compile` tool: checks a file."""

from pydantic import Field

from lean_mcp.api.compile import compile_file
from lean_mcp.api.workspace import Workspace
from lean_mcp.server.operation import Effects
from lean_mcp.server.replies.report_text import report_reply
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.tool import Arguments, Seconds, Tool


class CompileArguments(Arguments):
    path: str
    timeout: Seconds | None = None
    profile: bool = Field(False, description="List the slowest declarations and tactics")

    def effects(self) -> Effects:
        return Effects(finishes_edits_of=self.path)


async def _compile(ws: Workspace, args: CompileArguments) -> Reply:
    report = await compile_file(ws, args.path, timeout=args.timeout, profile=args.profile)
    return report_reply(report)


TOOL = Tool(
    "lean_compile",
    "Check a file: PASS, SORRY or FAIL, with errors and the goal and state of each sorry.",
    CompileArguments,
    _compile,
)
