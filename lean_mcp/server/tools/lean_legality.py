"""The `lean_legality` tool: lists the rules that some code breaks."""

from pydantic import Field

from lean_mcp.api.workspace import Workspace
from lean_mcp.problems.submit import Unjudged, examine
from lean_mcp.server.replies.verdict_text import (
    name_list,
    timed_out,
    unjudged_text,
    violations_text,
)
from lean_mcp.server.tools.lean_submit import SubmitArguments, submission_of
from lean_mcp.server.tools.tool import Tool


class LegalityArguments(SubmitArguments):
    sketch: bool = Field(False, description="Allow sorry in new lemmas")


async def _legality(ws: Workspace, args: LegalityArguments) -> str:
    try:
        submission = await submission_of(ws, args)
        verdict = await examine(ws, submission, sketch=args.sketch, timeout=args.timeout)
    except Unjudged as why:
        return unjudged_text("ILLEGAL", why)
    if verdict.violations:
        return violations_text("TIMEOUT" if timed_out(verdict) else "ILLEGAL", verdict)
    reviewed = [answer.name for answer in verdict.answers if answer.needs_review]
    return f"LEGAL; will need review: {name_list(reviewed)}" if reviewed else "LEGAL"


TOOL = Tool(
    "lean_legality",
    "List every rule that code breaks for a problem or statement. Records nothing.",
    LegalityArguments,
    _legality,
)
