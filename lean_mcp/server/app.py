"""The MCP server: its instructions, tools and prompts, for any transport."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from lean_mcp import __version__
from lean_mcp.server import prompts
from lean_mcp.server.calls import Calls
from lean_mcp.server.replies.fitting import clip
from lean_mcp.server.reply import STATUS_KEY
from lean_mcp.server.tools import (
    lean_audit,
    lean_compile,
    lean_edit,
    lean_fix,
    lean_goals,
    lean_legality,
    lean_lookup,
    lean_notes,
    lean_plan,
    lean_problem,
    lean_refactor,
    lean_run,
    lean_search,
    lean_submit,
    lean_try,
)
from lean_mcp.server.tools.tool import AnyTool

INSTRUCTIONS = """\
Prove Lean 4 theorems. 1) lean_problem locks a statement and gives a file and its goals. \
2) lean_try tests many tactics at once on a state like s1; with none it runs automation. \
3) lean_search and lean_lookup find lemmas: do not guess names. \
4) lean_edit writes a proof and compiles: leave sorry in hard steps to get their goals. \
5) lean_submit: only ACCEPTED is done. Never change the statement or add axioms. \
Lines and columns start at 1. On RUNNING, call again.
lean_compile checks a file or the whole project, and lean_run a snippet; both are fast, so use \
them instead of lake. When a proof has several errors, call lean_fix before you edit: it repairs \
what it can, and its mode isolate turns the rest into sorry goals. \
A reply's first word is its verdict. Paths are relative to the project. timeout is in seconds.
In a project, lean_problem on a folder makes every sorry a target, and lean_lookup show=context \
gives what is needed to start on a theorem. lean_edit takes a list of edits across files, and \
undo. Rename and move with lean_refactor. End with lean_audit: CLEAN means that no statement or \
definition changed and no sorry or axiom was added; tell the user all that a REVIEW lists.
For a long proof, lean_plan keeps a graph of lemmas: sketch a goal from new sorry lemmas, prove \
each by itself, and it assembles and submits the file (SOLVED). Save lessons with lean_notes: \
lean_problem with the name alone brings back the notes, the plan and the file's state."""

_TOOLS: list[AnyTool] = [
    lean_compile.TOOL,
    lean_edit.TOOL,
    lean_fix.TOOL,
    lean_refactor.TOOL,
    lean_run.TOOL,
    lean_goals.TOOL,
    lean_try.TOOL,
    lean_search.TOOL,
    lean_lookup.TOOL,
    lean_problem.TOOL,
    lean_legality.TOOL,
    lean_submit.TOOL,
    lean_audit.TOOL,
    lean_plan.TOOL,
    lean_notes.TOOL,
]
TOOLS = {tool.name: tool for tool in _TOOLS}

_HARD_LIMIT_BYTES = 9900


def _described(tool: AnyTool) -> types.Tool:
    # Codex asks for approval unless a tool that writes is declared not to be destructive.
    hints = types.ToolAnnotations(
        read_only_hint=tool.read_only,
        destructive_hint=None if tool.read_only else False,
        open_world_hint=tool.open_world,
    )
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.input_schema(),
        annotations=hints,
    )


@cache
def _listing() -> list[types.Tool]:
    return [_described(tool) for tool in TOOLS.values()]


def make_server(
    caller: Callable[[ServerRequestContext[Any]], tuple[Calls, Hashable]],
) -> Server[Any]:
    """`caller` gives the workspace's calls that a request belongs to, and the agent who sent it."""

    async def list_tools(
        _: ServerRequestContext[Any], __: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_listing())

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        async def notify(seconds: float, status: str) -> None:
            await context.session.report_progress(seconds, None, status)

        if (tool := TOOLS.get(params.name)) is None:
            why = f"There is no tool {params.name[:100]!r}. There are: {', '.join(TOOLS)}."
            raise MCPError(types.INVALID_PARAMS, why)
        calls, agent = caller(context)
        reply = await calls.answer(tool, params.arguments or {}, agent, notify)
        text = clip(reply.text.encode(errors="replace").decode(), _HARD_LIMIT_BYTES)
        return types.CallToolResult(
            content=[types.TextContent(text=text)],
            is_error=reply.is_error,
            _meta={STATUS_KEY: reply.status},
        )

    server: Server[Any] = Server(
        "lean-mcp",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=prompts.list_prompts,
        on_get_prompt=prompts.get_prompt,
    )
    server.middleware.clear()  # Tracing, which nothing here collects.
    return server
