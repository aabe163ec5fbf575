"""The MCP server: its instructions, its tools, and serving them on stdio."""

from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from lean_mcp import __version__
from lean_mcp.api.workspace import Workspace
from lean_mcp.server import files, lookup, problems, proving, search
from lean_mcp.server.calls import Calls, Reply
from lean_mcp.server.text import clip
from lean_mcp.settings import Settings

INSTRUCTIONS = """\
Prove Lean 4 theorems. 1) lean_problem locks a statement and gives a file and its goals. \
2) lean_try tests many tactics at once on a state like s1; with none it runs automation. \
3) lean_search and lean_lookup find lemmas: do not guess names. \
4) lean_edit writes a proof and compiles: leave sorry in hard steps to get their goals. \
5) lean_submit: only ACCEPTED is done. Never change the statement or add axioms. \
Lines and columns start at 1. On RUNNING, call again.
lean_compile checks any file and lean_run a snippet; both are fast, so use them instead of lake. \
A reply's first word is its verdict. Paths are relative to the project. timeout is in seconds."""

TOOLS = {
    tool.name: tool for group in (files, proving, search, lookup, problems) for tool in group.TOOLS
}

_HARD_LIMIT_BYTES = 9900


def make_server(workspace: Workspace) -> Server[Any]:
    calls = Calls(workspace)

    async def list_tools(
        _: ServerRequestContext[Any], __: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.listing() for tool in TOOLS.values()])

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        async def notify(seconds: float, status: str) -> None:
            await context.session.report_progress(seconds, None, status)

        if tool := TOOLS.get(params.name):
            reply = await calls.answer(tool, params.arguments or {}, notify)
        else:
            reply = Reply(f"There is no tool {params.name}. There are: {', '.join(TOOLS)}.", True)
        text = clip(reply.text.encode(errors="replace").decode(), _HARD_LIMIT_BYTES)
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=reply.is_error)

    return Server(
        "lean-mcp",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def serve_stdio(settings: Settings) -> None:
    async with Workspace.open(settings) as workspace, stdio_server() as (reader, writer):
        workspace.tasks.start_soon(workspace.warm)
        server = make_server(workspace)
        await server.run(reader, writer, server.create_initialization_options())
