"""The `lean_run` tool: checks a snippet."""

from lean_mcp.api.run import run_snippet
from lean_mcp.api.workspace import Workspace
from lean_mcp.server.replies.agent_reply import agent_reply
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.tool import Arguments, Position, Seconds, Tool


class RunArguments(Arguments):
    code: str
    path: str | None = None
    line: Position | None = None
    state: str | None = None
    timeout: Seconds | None = None


async def _run(ws: Workspace, args: RunArguments) -> Reply:
    report = await run_snippet(
        ws, args.code, path=args.path, line=args.line, state=args.state, timeout=args.timeout
    )
    return await agent_reply(ws, report)


TOOL = Tool(
    "lean_run",
    "Check a snippet: with its own imports, in a file's context (path, before line), "
    "or after an earlier snippet (state).",
    RunArguments,
    _run,
)
