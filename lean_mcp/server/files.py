"""The tools that check a text: `lean_compile`, `lean_edit` and `lean_run`."""

from typing import Any

from pydantic import Field

from lean_mcp.api.compile import compile_file
from lean_mcp.api.edit import replace_proof, replace_text
from lean_mcp.api.run import run_snippet
from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.server.reports import report_text
from lean_mcp.server.tool import Arguments, Position, Seconds, Tool


class Compile(Arguments):
    path: str
    timeout: Seconds | None = None
    profile: bool = Field(False, description="List the slowest declarations and tactics")


async def _compile(ws: Workspace, args: Compile) -> str:
    report = await compile_file(ws, args.path, timeout=args.timeout, profile=args.profile)
    return report_text(report)


class Edit(Arguments):
    path: str
    old: str | None = None
    new: str | None = None
    line: Position | None = Field(None, description="Picks one of several matches")
    declaration: str | None = None
    proof: str | None = Field(
        None, description="The text after :=. An old where or termination_by stays if it has none"
    )
    timeout: Seconds | None = None


async def _edit(ws: Workspace, args: Edit) -> str:
    match args:
        case Edit(new=str(new), declaration=None, proof=None):
            edit = replace_text(ws, args.path, args.old or "", new, args.line, timeout=args.timeout)
        case Edit(declaration=str(name), proof=str(proof), old=None, new=None):
            edit = replace_proof(ws, args.path, name, proof, timeout=args.timeout)
        case _:
            raise LeanMcpError(
                "Nothing changed: give `old` and `new`, or `declaration` and `proof`."
            )
    return report_text(await edit)


class Run(Arguments):
    code: str
    path: str | None = None
    line: Position | None = None
    state: str | None = None
    timeout: Seconds | None = None


async def _run(ws: Workspace, args: Run) -> str:
    report = await run_snippet(
        ws, args.code, path=args.path, line=args.line, state=args.state, timeout=args.timeout
    )
    return report_text(report)


TOOLS: list[Tool[Any]] = [
    Tool(
        "lean_compile",
        "Check a file: PASS, SORRY or FAIL, with errors and the goal and state of each sorry.",
        Compile,
        _compile,
    ),
    Tool(
        "lean_edit",
        "Replace old by new, or a declaration's proof, then compile. new alone creates a file.",
        Edit,
        _edit,
        read_only=False,
    ),
    Tool(
        "lean_run",
        "Check a snippet: with its own imports, in a file's context (path, before line), "
        "or after an earlier snippet (state).",
        Run,
        _run,
    ),
]
