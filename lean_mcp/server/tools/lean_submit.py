"""The `lean_submit` tool: the judge's verdict on a proof."""

from pydantic import Field

from lean_mcp.api.workspace import Workspace
from lean_mcp.problems.submit import Submission, Unjudged, prepare, submit
from lean_mcp.server.replies.verdict_text import (
    timed_out,
    unjudged_text,
    verdict_text,
    violations_text,
)
from lean_mcp.server.tools.tool import Arguments, Seconds, Tool


class SubmitArguments(Arguments):
    problem: str | None = None
    statement: str | None = None
    code: str | None = Field(None, description="Whole file; default: the working file")
    timeout: Seconds | None = None


async def submission_of(ws: Workspace, args: SubmitArguments) -> Submission:
    return await prepare(
        ws, problem=args.problem, statement=args.statement, code=args.code, timeout=args.timeout
    )


async def _submit(ws: Workspace, args: SubmitArguments) -> str:
    try:
        submission = await submission_of(ws, args)
        verdict = (await submit(ws, submission, timeout=args.timeout)).verdict
    except Unjudged as why:
        return unjudged_text("REJECTED", why)
    text = violations_text("TIMEOUT", verdict) if timed_out(verdict) else verdict_text(verdict)
    if verdict.status.solved and (path := submission.locked.working_file):
        file = ws.project.root / path
        if file.is_file() and file.read_bytes().split() != submission.code.encode().split():
            text += f"\n{path} holds another text. The problem is SOLVED once that file passes."
    return text


TOOL = Tool(
    "lean_submit",
    "Final kernel-checked verdict on a problem or statement. To disprove t, prove "
    "t.disproof : ¬ (its closed statement).",
    SubmitArguments,
    _submit,
    read_only=False,
)
