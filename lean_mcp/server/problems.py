"""The tools that judge: `lean_problem`, `lean_legality` and `lean_submit`."""

from typing import Any

from pydantic import Field

from lean_mcp.api.plan import recall
from lean_mcp.api.problem import Opened, open_problem
from lean_mcp.api.submit import Submission, Unjudged, examine, prepare, submit
from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.server.plan import memory_text
from lean_mcp.server.reports import report_text
from lean_mcp.server.text import MAX_BYTES, clip, counted, hanging, share, size
from lean_mcp.server.tool import Arguments, Seconds, Tool
from safeverify.verdict import Rule, Status, Verdict, Violation

_ROOM = MAX_BYTES - 300


class Open(Arguments):
    name: str
    statement: str | None = Field(None, description="Lean source with sorry")
    path: str | None = None
    targets: list[str] = Field([], description="Only these theorems")
    timeout: Seconds | None = None


class Submit(Arguments):
    problem: str | None = None
    statement: str | None = None
    code: str | None = Field(None, description="Whole file; default: the working file")
    timeout: Seconds | None = None


class Legality(Submit):
    sketch: bool = Field(False, description="Allow sorry in new lemmas")


async def _problem(ws: Workspace, args: Open) -> str:
    opened = await open_problem(
        ws,
        args.name,
        statement=args.statement,
        path=args.path,
        targets=args.targets,
        timeout=args.timeout,
    )
    return await opened_text(ws, args.name, opened)


async def _prepare(ws: Workspace, args: Submit) -> Submission:
    return await prepare(
        ws, problem=args.problem, statement=args.statement, code=args.code, timeout=args.timeout
    )


async def _legality(ws: Workspace, args: Legality) -> str:
    try:
        submission = await _prepare(ws, args)
        verdict = await examine(ws, submission, sketch=args.sketch, timeout=args.timeout)
    except Unjudged as why:
        return _unjudged_text("ILLEGAL", why)
    if verdict.violations:
        return _violations_text("TIMEOUT" if _timed_out(verdict) else "ILLEGAL", verdict)
    reviewed = [answer.name for answer in verdict.answers if answer.needs_review]
    return f"LEGAL; will need review: {_names(reviewed)}" if reviewed else "LEGAL"


async def _submit(ws: Workspace, args: Submit) -> str:
    try:
        submission = await _prepare(ws, args)
        verdict = (await submit(ws, submission, timeout=args.timeout)).verdict
    except Unjudged as why:
        return _unjudged_text("REJECTED", why)
    text = _violations_text("TIMEOUT", verdict) if _timed_out(verdict) else verdict_text(verdict)
    if verdict.status.solved and (path := submission.locked.working_file):
        file = (await ws.project()).root / path
        if file.is_file() and file.read_bytes().split() != submission.code.encode().split():
            text += f"\n{path} holds another text. The problem is SOLVED once that file passes."
    return text


def _unjudged_text(word: str, why: Unjudged) -> str:
    """What is wrong with the project reads as a violation. A fault of ours is an error."""
    if not why.of_project:
        raise LeanMcpError(
            f"There is no verdict, and nothing is recorded. Call again. Cause: {why}"
        )
    return _violations_text(word, Verdict.rejected(*why.violations))


async def opened_text(ws: Workspace, name: str, opened: Opened) -> str:
    if opened.reasons:
        reasons = _fitted([hanging("", reason) for reason in opened.reasons])
        return "\n".join([opened.status, *reasons])
    lines = [f"{opened.status} {opened.working_file}"]
    if opened.verdict:
        lines.append(f"submitted: {opened.verdict}")
    lines += opened.lapsed
    if opened.report:
        for label, names in (("fill", opened.holes), ("prove", opened.prove)):
            if names:
                lines.append(f"{label}: {_names(names)}")
        if opened.warnings:
            lines.append(clip("\n".join(f"warning: {text}" for text in opened.warnings), 1200))
        lines += memory_text(await recall(ws, name))
        lines.append(report_text(opened.report, _ROOM - size("\n".join(lines))))
    return "\n".join(lines)


def verdict_text(verdict: Verdict) -> str:
    if verdict.status is Status.REJECTED:
        return _violations_text("REJECTED", verdict)
    if verdict.status is Status.NEEDS_REVIEW:
        answers = [
            hanging(f"{answer.name} := ", "\n".join([answer.value, *answer.sources]))
            for answer in verdict.answers
            if answer.needs_review
        ]
        head = "NEEDS_REVIEW the proofs hold, but a person must judge an answer that is no literal"
        return "\n".join([head, *_fitted(answers)])
    lines = [f"{verdict.status} {_names(verdict.disproved or verdict.proved)}"]
    if verdict.disproved and verdict.proved:
        lines.append(f"proved: {_names(verdict.proved)}")
    if verdict.axioms:
        lines.append(f"axioms: {_names(verdict.axioms)}")
    return "\n".join(lines)


def _timed_out(verdict: Verdict) -> bool:
    return any(violation.rule is Rule.TIMEOUT for violation in verdict.violations)


def _violations_text(word: str, verdict: Verdict) -> str:
    if word == "TIMEOUT":
        late = next(v for v in verdict.violations if v.rule is Rule.TIMEOUT)
        return f"TIMEOUT {late.message}"
    lines = _fitted([_violation_text(violation) for violation in verdict.violations])
    return "\n".join([f"{word} {counted(len(verdict.violations), 'violation')}", *lines])


def _violation_text(violation: Violation) -> str:
    place = f"line {violation.line} " if violation.line else ""
    return hanging(f"{place}{violation.rule}: ", "\n".join([violation.message, *violation.details]))


def _fitted(entries: list[str]) -> list[str]:
    shown = share(entries, _ROOM)
    left = len(entries) - len(shown)
    return [*shown, f"{left} more left out: fix these, then call again"] if left else shown


def _names(names: list[str] | tuple[str, ...]) -> str:
    return clip(", ".join(names), 1000)


TOOLS: list[Tool[Any]] = [
    Tool(
        "lean_problem",
        "Lock a statement (or the file at path) under name; gives its working file and goals. "
        "name alone resumes.",
        Open,
        _problem,
        read_only=False,
    ),
    Tool(
        "lean_legality",
        "List every rule that code breaks for a problem or statement. Records nothing.",
        Legality,
        _legality,
    ),
    Tool(
        "lean_submit",
        "Final kernel-checked verdict on a problem or statement. To disprove t, prove "
        "t.disproof : ¬ (its closed statement).",
        Submit,
        _submit,
        read_only=False,
    ),
]
