"""The `lean_fix` tool: mends, isolates or tidies the proofs of a file."""

from lean_mcp.api.compile import compile_file
from lean_mcp.api.fixes.fixing import FixMode, fix_file
from lean_mcp.api.workspace import Workspace
from lean_mcp.server.operation import Effects, FileEdit, Once
from lean_mcp.server.replies.agent_reply import agent_reply
from lean_mcp.server.replies.fix_text import fixed_reply
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.tool import Arguments, Seconds, Tool


class FixArguments(Arguments):
    path: str
    declaration: str | None = None
    mode: FixMode = "mend"
    timeout: Seconds | None = None

    def effects(self) -> Effects:
        async def check(ws: Workspace) -> Reply:
            return await agent_reply(ws, await compile_file(ws, self.path, timeout=self.timeout))

        return Effects(
            edit=FileEdit((self.path,)),
            once=Once(self.model_dump(exclude={"path", "timeout"}), check),
        )


async def _fix(ws: Workspace, args: FixArguments) -> Reply:
    fixed = await fix_file(ws, args.path, args.declaration, args.mode, timeout=args.timeout)
    return await fixed_reply(ws, fixed)


TOOL = Tool(
    "lean_fix",
    "Rewrite proofs, never statements. mend (default): repair failing steps. isolate: make each "
    "a sorry. tidy: shorten.",
    FixArguments,
    _fix,
    read_only=False,
)
