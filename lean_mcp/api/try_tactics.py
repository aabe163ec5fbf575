"""`lean_try`: several tactics on one goal, each with its own outcome and time limit."""

import textwrap
from dataclasses import dataclass, field, replace
from typing import Literal

from lean_mcp.api.axiom_notes import axiom_notes, tactic_notes
from lean_mcp.api.goals import require_line
from lean_mcp.api.hints import hints_for
from lean_mcp.api.paste import Position, find_paste
from lean_mcp.api.states import Goal
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.trying import NoPlace, NotParsed, NotReached, Tried, TrySteps
from lean_mcp.engine.results import CommandResult, Stopped
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.search.unknown import unknown_in_tactic

MAX_TACTICS = 64

Outcome = Literal["solved", "progress", "failed", "timeout"]


@dataclass(frozen=True)
class Attempt:
    tactic: str
    outcome: Outcome
    message: str = ""
    goals: list[str] = field(default_factory=list)
    state: str | None = None
    paste: str = ""
    """For a solved goal: the text that compiled in the place, with the steps that led here."""
    start: Position | None = None
    """The line and column of the place."""
    end: Position | None = None
    """For a solved goal: just after the text that `paste` replaces."""
    verbatim: bool = False
    """`paste` is the very text that was sent."""
    suggestion: str = ""
    """What Lean offered in a "Try this"."""
    parsed: bool = True
    error: str | None = None
    """The name that Lean gives this kind of error."""
    given: str = ""
    """For an error: the goal that the tactic was given."""


@dataclass(frozen=True)
class Trial:
    attempts: list[Attempt]


class Unreached(LeanMcpError):
    """An earlier error keeps Lean from getting to the place."""

    def __init__(self, command: CommandResult, hidden_lines: int) -> None:
        super().__init__("An earlier error keeps Lean from getting to that goal.")
        self.command = command
        self.hidden_lines = hidden_lines


def find_goal(
    ws: Workspace, path: str | None, line: int | None, column: int | None, state: str | None
) -> tuple[Source, Goal]:
    if state is not None and path is None:
        return ws.states.find_goal(state)
    if state is None and path is not None and line is not None:
        source = ws.source(path)
        require_line(source, line)
        return source, Goal(source, line, column)
    raise LeanMcpError("Give `path` and `line`, or `state`.")


async def try_tactics(
    ws: Workspace,
    tactics: list[str],
    *,
    path: str | None = None,
    line: int | None = None,
    column: int | None = None,
    state: str | None = None,
    timeout: float | None = None,
) -> Trial:
    """`timeout` is for each tactic.

    Raises `ImportsFailed`, `Stopped` or `Unreached` if Lean does not get to the goal.
    """
    source, goal = find_goal(ws, path, line, column, state)
    if len(tactics) > MAX_TACTICS:
        raise LeanMcpError(f"Give at most {MAX_TACTICS} tactics.")
    seconds = timeout or ws.settings.tactic_timeout
    attempts: list[Attempt] = []
    for text in tactics:
        tactic = _tidy(ws.accept(text, "A tactic"))
        attempt = await attempt_tactic(ws, source, goal, tactic, seconds)
        attempt = replace(attempt, verbatim=attempt.paste == text)
        if attempt.outcome == "failed":
            unknown = unknown_in_tactic(attempt.error, attempt.message, text)
            hints = await hints_for(ws, source, goal.line, unknown)
            attempt = replace(attempt, message="\n".join([attempt.message, *hints]))
        attempts.append(attempt)
    if all(attempt.outcome != "solved" for attempt in attempts):
        ws.searchers.expect_library_search(source, ws.pool)
    return Trial(attempts)


async def attempt_tactic(
    ws: Workspace, source: Source, goal: Goal, tactic: str, seconds: float
) -> Attempt:
    attempt = await _attempt(ws, source, goal, tactic, seconds)
    if attempt.outcome == "solved" and attempt.suggestion:
        # A suggestion can fail when pasted, so it is offered only once it has worked.
        again = await _attempt(ws, source, goal, attempt.suggestion, seconds)
        if again.outcome == "solved":
            return replace(again, tactic=attempt.tactic, suggestion="")
    return attempt


def _tidy(tactic: str) -> str:
    tactic = textwrap.dedent(tactic).strip("\n").rstrip()
    if tactic.startswith("by\n"):
        return textwrap.dedent(tactic.removeprefix("by\n"))
    return tactic.removeprefix("by ") if "\n" not in tactic else tactic


async def _attempt(
    ws: Workspace, source: Source, goal: Goal, tactic: str, seconds: float
) -> Attempt:
    steps = (*goal.steps, tactic)
    request = TrySteps(goal.line, goal.column, steps)
    try:
        reply = await ws.engine.call(request, source, tactic_timeout=seconds)
    except Stopped as stop:
        if not stop.in_tactic:
            raise
        if stop.kind == "timeout":
            return Attempt(tactic, "timeout", f"stopped after {seconds:g} s")
        return Attempt(tactic, "failed", stop.description)
    if isinstance(reply, NoPlace):
        raise LeanMcpError(f"There is no `sorry`, tactic or proof at line {goal.line}.")
    if isinstance(reply, NotReached):
        raise Unreached(reply.command, source.hidden_lines)
    if isinstance(reply, NotParsed):
        return Attempt(tactic, "failed", reply.error, parsed=False)
    if not tactic:
        return Attempt(tactic, "failed", "no tactic", parsed=False)
    attempt = await _outcome(ws, source, reply, steps)
    return replace(attempt, start=(reply.line - source.hidden_lines, reply.column))


async def _outcome(ws: Workspace, source: Source, reply: Tried, steps: tuple[str, ...]) -> Attempt:
    tactic, suggestion = steps[-1], reply.suggestion or ""
    if reply.error is not None:
        given = "".join(reply.before[-1:])
        return Attempt(tactic, "failed", reply.error, error=reply.error_name, given=given)
    if reply.goals:
        admitted = ", ".join(dict.fromkeys(reply.admitted))
        if reply.goals == reply.before:
            return Attempt(tactic, "failed", "changes nothing")
        admits = [f"admits with `sorry`: {admitted}"] if admitted else []
        message = "; ".join([*admits, *tactic_notes(ws.settings, tactic)])
        state = ws.states.goal(source, reply.line, reply.column, steps)
        return Attempt(tactic, "progress", message, reply.goals, state, suggestion=suggestion)
    axioms, objection = reply.axioms, reply.objection
    if "sorryAx" in axioms:
        lemma = axioms["sorryAx"] or "a lemma"
        message = f"closes the goal, but rests on {lemma}, which is not proved"
        return Attempt(tactic, "progress", message, suggestion=suggestion)
    try:
        paste = await find_paste(ws, source, reply, steps)
    except Stopped as stop:
        outcome: Outcome = "timeout" if stop.kind == "timeout" else "failed"
        why = f"closes the goal, but pasted in it is stopped: {stop.description}"
        return Attempt(tactic, outcome, why)
    if fault := paste.fault or (paste.errors_remain and objection):
        return Attempt(tactic, "failed", f"the declaration then fails: {fault}")
    start, end = ((line - source.hidden_lines, column) for line, column in (paste.start, paste.end))
    notes = (
        not reply.hole and "replaces {}:{}-{}:{}".format(*start, *end),
        *axiom_notes(ws.settings, axioms),
        paste.errors_remain and "the declaration's other errors remain",
    )
    message = "; ".join(note for note in notes if note)
    return Attempt(tactic, "solved", message, paste=paste.text, end=end, suggestion=suggestion)
