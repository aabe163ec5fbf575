"""What the background process does for each shell command and hook. `cli/` has the other half."""

import json
import math
import os
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import anyio
import msgspec
from anyio.to_thread import run_sync

from lean_mcp.api.compile import Report, compile_file
from lean_mcp.api.fixes.fixing import fix_file, fix_folder
from lean_mcp.api.project_status import ProjectReport, compile_folder, corrected, is_folder
from lean_mcp.api.search import search
from lean_mcp.api.undo import undo
from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.audit.auditing import audit_with_builds
from lean_mcp.problems.folder.folder_judging import judge_copy
from lean_mcp.problems.folder.folder_opening import standing_of
from lean_mcp.problems.recheck import warm_judge
from lean_mcp.problems.submit import pair, submit
from lean_mcp.server.audit_view import AuditView
from lean_mcp.server.calls import Calls
from lean_mcp.server.daemon.messages import (
    AuditCommand,
    CheckCommand,
    Command,
    EditedHook,
    FixCommand,
    SearchCommand,
    StopHook,
    VerifyCommand,
)
from lean_mcp.server.operation import Effects, Operation
from lean_mcp.server.project_graph import project_graph
from lean_mcp.server.replies.agent_reply import agent_reply
from lean_mcp.server.replies.audit_text import audit_reply
from lean_mcp.server.replies.fix_text import fixed_project_reply, fixed_shell_reply, undone_reply
from lean_mcp.server.replies.folder_text import folder_reply
from lean_mcp.server.replies.project_text import project_reply
from lean_mcp.server.replies.report_text import report_text
from lean_mcp.server.replies.verdict_text import verdict_reply
from lean_mcp.server.reply import Reply
from lean_mcp.server.tools.lean_search import results_reply
from lean_mcp.store.receipt import Receipt

_ROOM = 64 << 20  # A shell has no use for the limit on an agent's replies.


async def answer(calls: Calls, command: Command, agent: Hashable) -> Reply:
    operation = _operation(command)

    async def receive() -> Operation:
        return operation

    # An agent waits for this hook as it does for a tool.
    within = calls.settings.reply_within if isinstance(command, EditedHook) else math.inf
    with calls.stats.timed(operation.name) as call:
        reply = await calls.run(receive, agent, within)
        call.outcome = reply.status
    return reply


def _operation(command: Command) -> Operation:
    match command:
        case CheckCommand():
            return Operation("check", partial(_check, command))
        case FixCommand():
            # Its own writes must not start it again.
            return Operation("fix", partial(_fix, command), Effects(batch=True))
        case AuditCommand():
            return Operation("audit", partial(_audit, command))
        case VerifyCommand():
            return Operation("verify", partial(_verify, command))
        case SearchCommand():
            return Operation("search", partial(_search, command))
        case EditedHook():
            return Operation("hook edited", partial(_edited, command))
        case StopHook():
            return Operation("hook stop", partial(unproved, command))


async def _check(command: CheckCommand, ws: Workspace) -> Reply:
    report, text = await _checked(ws, command.path, profile=command.profile)
    if command.json:
        return Reply(report.status, json.dumps(asdict(report), ensure_ascii=False))
    return Reply(report.status, "\n".join([text, *report.corrections]))


async def _checked(
    ws: Workspace, path: str, *, profile: bool = False
) -> tuple[Report | ProjectReport, str]:
    if not is_folder(ws, path):
        report = _without_states(corrected(ws, await compile_file(ws, path, profile=profile)))
        return report, report_text(report, _ROOM)
    if profile:
        raise LeanMcpError("--profile is for one file.")
    whole = corrected(ws, await compile_folder(ws, path))
    return whole, project_reply(whole, _ROOM).text


def _without_states(report: Report) -> Report:
    """No command takes a handle."""
    return replace(report, holes=[replace(hole, state=None) for hole in report.holes])


async def _fix(command: FixCommand, ws: Workspace) -> Reply:
    folder = is_folder(ws, command.path)
    if command.declaration is not None and (folder or command.undo):
        raise LeanMcpError("--declaration is for fixing one file.")
    fields: dict[str, object]
    corrections: Sequence[str] = ()

    async def check(files: list[Path], _room: int) -> Reply:
        nonlocal corrections
        report, text = await _checked(ws, os.path.commonpath(files))
        corrections = report.corrections
        return Reply(report.status, text)

    if command.undo:
        files = await undo(ws, command.path)
        reply = await undone_reply(ws, files, check)
        fields = {"undone": [*map(ws.project.display, files)], "corrections": corrections}
    elif folder:
        whole = await fix_folder(ws, command.path, command.mode)
        whole = replace(whole, report=corrected(ws, whole.report))
        reply, fields = fixed_project_reply(whole, _ROOM), asdict(whole)
        corrections = whole.report.corrections
    else:
        fixed = await fix_file(ws, command.path, command.declaration, command.mode)
        fixed = replace(fixed, report=_without_states(corrected(ws, fixed.report)))
        corrections = fixed.report.corrections
        reply, fields = fixed_shell_reply(fixed, _ROOM), asdict(fixed)
    if command.json:
        return Reply(
            reply.status, json.dumps({"status": reply.status, **fields}, ensure_ascii=False)
        )
    return Reply(reply.status, "\n".join([reply.text, *corrections]))


async def _audit(command: AuditCommand, ws: Workspace) -> Reply:
    result, comparison = await audit_with_builds(ws, command.base, command.path)
    if command.json:
        printed = json.dumps(asdict(result), ensure_ascii=False)
    else:
        printed = audit_reply(result, _ROOM).text
    if not command.html:
        return Reply(result.status, printed)

    def view() -> str:
        graph = project_graph(comparison) if comparison and result.status != "FAIL" else None
        fields = msgspec.to_builtins(AuditView(ws.project.root.name, printed, result, graph))
        return json.dumps(fields, ensure_ascii=False)

    return Reply(result.status, await run_sync(view))


async def _verify(command: VerifyCommand, ws: Workspace) -> Reply:
    if Path(command.problem).is_dir():
        judged = await judge_copy(ws, command.problem, Path(command.submission), command.targets)
        receipt, reply = judged.record(ws, None), folder_reply(judged.verdict)
    else:
        receipt = await _verify_file(command, ws)
        reply = verdict_reply(receipt.verdict)
    if command.json:
        return Reply(reply.status, json.dumps(receipt.as_json(), ensure_ascii=False, indent=2))
    return reply


async def _verify_file(command: VerifyCommand, ws: Workspace) -> Receipt:
    statement, code = ws.read(Path(command.problem)), ws.read(Path(command.submission))
    context = None
    # A problem in the project gets its library's options. The operator may name any other file.
    with suppress(LeanMcpError):
        context = ws.project.display(ws.project.resolve(command.problem, write=True))
    submission = await pair(ws, statement, code, targets=command.targets, context=context)
    ws.tasks.start(warm_judge, ws, submission.locked)
    return await submit(ws, submission)


async def _search(command: SearchCommand, ws: Workspace) -> Reply:
    results = await search(
        ws, command.query, command.kind, path=command.path, line=command.line, limit=command.limit
    )
    reply = results_reply(results)
    if command.json:
        fields = {"status": reply.status, **asdict(results)}
        return Reply(reply.status, json.dumps(fields, ensure_ascii=False))
    return reply


async def _edited(command: EditedHook, ws: Workspace) -> Reply:
    return await agent_reply(ws, await compile_file(ws, command.path))


async def unproved(command: StopHook, ws: Workspace) -> Reply:
    """An answer that waits for a person's review is as far as the agent can get."""
    store = ws.store
    left = [n for n in dict.fromkeys(command.problems) if store.is_folder(n) or store.get(n)]
    with anyio.move_on_after(ws.settings.reply_within):
        for name in list(left):
            if (await standing_of(ws, name)).verdict:
                left.remove(name)
    if not left:
        return Reply.of("SOLVED")
    return Reply(
        "OPEN",
        f"Not proved yet: {', '.join(left)}. Resume with lean_problem and go on until "
        "lean_submit accepts it. If a statement is false, prove its disproof.",
    )
