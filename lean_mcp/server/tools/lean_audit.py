"""The `lean_audit` tool: what the working files have changed in meaning since a commit."""

from lean_mcp.api.workspace import Workspace
from lean_mcp.problems.audit.auditing import audit
from lean_mcp.server.replies.audit_text import audit_reply
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.tool import Arguments, Tool


class AuditArguments(Arguments):
    base: str = "HEAD"
    path: str | None = None


async def _audit(ws: Workspace, args: AuditArguments) -> Reply:
    return audit_reply(await audit(ws, args.base, args.path))


TOOL = Tool(
    "lean_audit",
    "Changed statements and definitions, new sorries and axioms since git revision base (HEAD).",
    AuditArguments,
    _audit,
)
