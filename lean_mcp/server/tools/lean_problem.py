"""The `lean_problem` tool: locks a statement or a folder under a name, or resumes one."""

from pydantic import Field

from lean_mcp.api.project_status import is_folder
from lean_mcp.api.workspace import Workspace
from lean_mcp.plans.actions import recall
from lean_mcp.problems.folder.folder_opening import open_folder
from lean_mcp.problems.opening import OpenedProblem, open_problem, require_name
from lean_mcp.server.operation import Effects
from lean_mcp.server.replies.fitting import clip, hanging, size
from lean_mcp.server.replies.folder_text import opened_folder_reply
from lean_mcp.server.replies.plan_text import memory_text
from lean_mcp.server.replies.report_text import report_text
from lean_mcp.server.replies.verdict_text import ROOM, fitted, name_list
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.tool import Arguments, Seconds, Tool


class ProblemArguments(Arguments):
    name: str
    statement: str | None = Field(None, description="Lean source with sorry")
    path: str | None = None
    targets: list[str] = Field([], description="Only these theorems")
    timeout: Seconds | None = None

    def effects(self) -> Effects:
        locks = self.statement is not None or self.path is not None
        return Effects(problem=self.name, new_statement=locks)


async def problem_reply(ws: Workspace, args: ProblemArguments) -> Reply:
    if _is_about_a_folder(ws, args):
        folder = await open_folder(ws, args.name, args.path, args.targets, args.timeout)
        memory = memory_text(await recall(ws, args.name)) if folder.verdict else []
        return opened_folder_reply(folder, memory)
    opened = await open_problem(
        ws,
        args.name,
        statement=args.statement,
        path=args.path,
        targets=args.targets,
        timeout=args.timeout,
    )
    return await _opened_reply(ws, args.name, opened)


def _is_about_a_folder(ws: Workspace, args: ProblemArguments) -> bool:
    require_name(args.name)
    if args.statement is not None:
        return False
    return ws.store.is_folder(args.name) if args.path is None else is_folder(ws, args.path)


async def _opened_reply(ws: Workspace, name: str, opened: OpenedProblem) -> Reply:
    if opened.reasons:
        reasons = fitted([hanging("", reason) for reason in opened.reasons])
        return Reply.of(opened.status, "", *reasons)
    lines = [opened.working_file]
    if opened.verdict:
        lines.append(f"submitted: {opened.verdict}")
    lines += opened.lapsed
    if opened.report:
        for label, names in (("fill", opened.holes), ("prove", opened.prove)):
            if names:
                lines.append(f"{label}: {name_list(names)}")
        if opened.warnings:
            lines.append(clip("\n".join(f"warning: {text}" for text in opened.warnings), 1200))
        lines += memory_text(await recall(ws, name))
        lines.append(report_text(opened.report, ROOM - size("\n".join(lines))))
    return Reply.of(opened.status, *lines)


TOOL = Tool(
    "lean_problem",
    "Lock a statement (or file or folder at path) under name; gives its working file and goals. "
    "name alone resumes.",
    ProblemArguments,
    problem_reply,
    read_only=False,
)
