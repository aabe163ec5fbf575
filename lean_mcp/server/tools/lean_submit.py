"""The `lean_submit` tool: the judge's verdict on a proof."""

from pydantic import Field

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.source import same_text
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.folder.folder_opening import submit_folder
from lean_mcp.problems.judging import Unjudged
from lean_mcp.problems.submission import Submission
from lean_mcp.problems.submit import prepare, submit
from lean_mcp.server.operation import Effects
from lean_mcp.server.replies.folder_text import folder_reply
from lean_mcp.server.replies.verdict_text import timeout_reply, unjudged_reply, verdict_reply
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.tool import Arguments, Seconds, Tool
from lean_mcp.system.files import on_disk


class SubmitArguments(Arguments):
    problem: str | None = None
    statement: str | None = None
    code: str | None = Field(None, description="Whole file; default: the working file")
    timeout: Seconds | None = None

    def effects(self) -> Effects:
        return Effects(problem=self.problem, stores=True, new_statement=self.statement is not None)


async def submission_of(ws: Workspace, args: SubmitArguments) -> Submission:
    return await prepare(
        ws, problem=args.problem, statement=args.statement, code=args.code, timeout=args.timeout
    )


def folder_of(ws: Workspace, args: SubmitArguments) -> str | None:
    """The name of the problem, if it is a folder."""
    name = args.problem
    if name is None or args.statement is not None:
        return None
    if not ws.store.is_folder(ws.accept(name, "The name")):
        return None
    if args.code is not None:
        raise LeanMcpError(f"{name} is a folder, judged as its files are. Leave out `code`.")
    return name


async def _submit(ws: Workspace, args: SubmitArguments) -> Reply:
    try:
        if folder := folder_of(ws, args):
            return folder_reply(await submit_folder(ws, folder, args.timeout))
        submission = await submission_of(ws, args)
        verdict = (await submit(ws, submission, timeout=args.timeout)).verdict
    except Unjudged as why:
        return unjudged_reply("REJECTED", why)
    reply = timeout_reply(verdict) or verdict_reply(verdict)
    if verdict.status.solved and (path := submission.locked.working_file):
        saved = on_disk(ws.project.root / path)
        if saved is not None and not same_text(saved.decode(errors="replace"), submission.code):
            note = f"{path} holds another text. The problem is SOLVED once that file passes."
            return Reply(reply.status, f"{reply.text}\n{note}")
    return reply


TOOL = Tool(
    "lean_submit",
    "Final kernel-checked verdict on a problem or statement. To disprove t, prove "
    "t.disproof : ¬ (its closed statement).",
    SubmitArguments,
    _submit,
    read_only=False,
)
