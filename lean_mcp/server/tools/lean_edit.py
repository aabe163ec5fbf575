"""The `lean_edit` tool: changes a file, then checks it."""

from pydantic import Field

from lean_mcp.api.edit import replace_proof, replace_text
from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.server.replies.report_text import report_text
from lean_mcp.server.tools.tool import Arguments, Position, Seconds, Tool


class EditArguments(Arguments):
    path: str
    old: str | None = None
    new: str | None = None
    line: Position | None = Field(None, description="Picks one of several matches")
    declaration: str | None = None
    proof: str | None = Field(
        None, description="The text after :=. An old where or termination_by stays if it has none"
    )
    timeout: Seconds | None = None


async def _edit(ws: Workspace, args: EditArguments) -> str:
    match args:
        case EditArguments(new=str(new), declaration=None, proof=None):
            edit = replace_text(ws, args.path, args.old or "", new, args.line, timeout=args.timeout)
        case EditArguments(declaration=str(name), proof=str(proof), old=None, new=None):
            edit = replace_proof(ws, args.path, name, proof, timeout=args.timeout)
        case _:
            raise LeanMcpError(
                "Nothing changed: give `old` and `new`, or `declaration` and `proof`."
            )
    return report_text(await edit)


TOOL = Tool(
    "lean_edit",
    "Replace old by new, or a declaration's proof, then compile. new alone creates a file.",
    EditArguments,
    _edit,
    read_only=False,
)
