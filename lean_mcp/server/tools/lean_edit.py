"""The `lean_edit` tool: changes a file, then checks it."""

from pydantic import Field

from lean_mcp.api.compile import compile_file
from lean_mcp.api.edit import replace_proof, replace_text
from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.server.operation import Effects, FileEdit, Once
from lean_mcp.server.replies.agent_reply import agent_reply
from lean_mcp.server.reply import Reply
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

    def effects(self) -> Effects:
        async def check(ws: Workspace) -> Reply:
            return await agent_reply(ws, await compile_file(ws, self.path, timeout=self.timeout))

        return Effects(
            edit=FileEdit(self.path, None if self.declaration else self.new or ""),
            once=Once(self.model_dump(exclude={"path", "timeout"}), check),
        )


async def _edit(ws: Workspace, args: EditArguments) -> Reply:
    match args:
        case EditArguments(new=str(new), declaration=None, proof=None):
            edit = replace_text(ws, args.path, args.old or "", new, args.line, timeout=args.timeout)
        case EditArguments(declaration=str(name), proof=str(proof), old=None, new=None):
            edit = replace_proof(ws, args.path, name, proof, timeout=args.timeout)
        case _:
            raise LeanMcpError(
                "Nothing changed: give `old` and `new`, or `declaration` and `proof`."
            )
    return await agent_reply(ws, await edit)


TOOL = Tool(
    "lean_edit",
    "Replace old by new, or a declaration's proof, then compile. new alone creates a file.",
    EditArguments,
    _edit,
    read_only=False,
)
