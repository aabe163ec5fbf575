"""The `lean_legality` tool: lists the rules that some code breaks."""

from pydantic import Field

from lean_mcp.api.workspace import Workspace
from lean_mcp.problems.folder.folder_opening import examine_folder
from lean_mcp.problems.judging import Unjudged
from lean_mcp.problems.submit import examine
from lean_mcp.server.operation import Effects
from lean_mcp.server.replies.folder_text import folder_legality_reply
from lean_mcp.server.replies.verdict_text import (
    name_list,
    timeout_reply,
    unjudged_reply,
    violations_reply,
)
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.lean_submit import SubmitArguments, folder_of, submission_of
from lean_mcp.server.tools.tool import Tool


class LegalityArguments(SubmitArguments):
    sketch: bool = Field(False, description="Allow sorry in new lemmas")

    def effects(self) -> Effects:
        return Effects(problem=self.problem, new_statement=self.statement is not None)


async def _legality(ws: Workspace, args: LegalityArguments) -> Reply:
    try:
        if folder := folder_of(ws, args):
            judged = await examine_folder(ws, folder, args.timeout)
            return folder_legality_reply(judged.verdict, sketch=args.sketch)
        submission = await submission_of(ws, args)
        verdict = await examine(ws, submission, sketch=args.sketch, timeout=args.timeout)
    except Unjudged as why:
        return unjudged_reply("ILLEGAL", why)
    if verdict.violations:
        return timeout_reply(verdict) or violations_reply("ILLEGAL", verdict)
    reviewed = [answer.name for answer in verdict.answers if answer.needs_review]
    return Reply(
        "LEGAL", f"LEGAL; will need review: {name_list(reviewed)}" if reviewed else "LEGAL"
    )


TOOL = Tool(
    "lean_legality",
    "List every rule that code breaks for a problem or statement. Records nothing.",
    LegalityArguments,
    _legality,
)
