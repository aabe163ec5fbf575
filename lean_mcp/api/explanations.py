"""What an agent is told about an error besides Lean's message: its goal, a state and a fix.

All of it is best effort, and only replies to an agent ask for it.
"""

import logging
import re
from dataclasses import dataclass, replace

import anyio

from lean_mcp.api.compile import Report
from lean_mcp.api.fixes.failures import Failure, find_failures
from lean_mcp.api.fixes.proofs import parsed_proof
from lean_mcp.api.fixes.quick import QuickFix, quick_fixes
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.proof_steps import ListSteps
from lean_mcp.engine.results import Diagnostic
from lean_mcp.engine.source import Source, position_of
from lean_mcp.errors import LeanMcpError

logger = logging.getLogger(__name__)

# A reply has no room for the goals of more.
_MOST_ERRORS = 20
# Reading the goals takes milliseconds. This is for a part of the worker that is still being built.
_MOST_SECONDS = 2
_LATER_LINE = re.compile(r"\n\s*\S")


@dataclass(frozen=True)
class Explanation:
    goals: tuple[str, ...] = ()
    state: str | None = None
    unchecked: tuple[int, int] | None = None
    """The first and last line that Lean did not check because of the error."""
    fix: QuickFix | None = None


def by_urgency(errors: list[Diagnostic]) -> tuple[list[Diagnostic], list[Diagnostic]]:
    """The first error of each declaration, and the others."""
    first: list[Diagnostic] = []
    later: list[Diagnostic] = []
    failing = set()
    for error in errors:
        owner = (error.path, error.declaration or error.line)
        (later if owner in failing else first).append(error)
        failing.add(owner)
    return first, later


async def explain(ws: Workspace, report: Report) -> dict[Diagnostic, Explanation]:
    """For those errors of a finished check that it can explain in time. It never raises."""
    errors = [note for note in report.diagnostics if note.severity == "error" and not note.sorry]
    found: dict[Diagnostic, Explanation] = {}
    if errors and report.source and not any(error.path for error in errors):
        first, later = by_urgency(list(dict.fromkeys(errors)))
        try:
            await _explain(ws, report.source, [*first, *later][:_MOST_ERRORS], found)
        except LeanMcpError:
            pass  # A call that needs what failed will report it.
        except Exception:  # A bug here must not cost the caller Lean's own answer.
            logger.exception("An error could not be explained")
    return found


async def _explain(
    ws: Workspace, source: Source, errors: list[Diagnostic], found: dict[Diagnostic, Explanation]
) -> None:
    seconds = ws.settings.fix_seconds
    deadline = anyio.current_time() + seconds
    failures = await _failures(ws, source, errors, seconds / 2)
    for failure in failures:
        found[failure.error] = _explanation(ws, failure)
    for fix in await quick_fixes(ws, source, failures, deadline - anyio.current_time()):
        error = min((failure.error for failure in fix.failures), key=errors.index)
        found[error] = replace(found[error], fix=fix)


async def _failures(
    ws: Workspace, source: Source, errors: list[Diagnostic], rerun_seconds: float
) -> list[Failure]:
    """Lean drops the steps of a proof that it ran some edits ago, and they may be slow to redo."""
    # In the background, so that the end of our time does not end the part's build.
    ws.tasks.start(ws.engine.prepare, ListSteps)
    failures: list[Failure] = []
    with anyio.move_on_after(max(_MOST_SECONDS, rerun_seconds)):
        failures = await find_failures(ws, source, errors, rerun=False)
        failures = [await _with_skipped_lines(ws, failure) for failure in failures]
        known = {failure.error for failure in failures}
        if rerun_seconds and (rest := [error for error in errors if error not in known]):
            with anyio.move_on_after(rerun_seconds):
                failures += await find_failures(ws, source, rest)
    return sorted(failures, key=lambda failure: failure.offset)


async def _with_skipped_lines(ws: Workspace, failure: Failure) -> Failure:
    """After a syntax error, the parser passes over the text until the next command."""
    if failure.kind != "syntax":
        return failure
    text = failure.source.text
    later = _LATER_LINE.search(text, max(failure.offset, failure.proof.stop))
    if later is None:
        return failure
    following = await parsed_proof(ws, failure.source, later.end() - 1)
    skipped = text[following.skipped_from : following.start]
    if following.start <= failure.offset or not skipped.strip():
        return failure
    start = following.start - len(skipped.lstrip())
    first = position_of(text, start)[0]
    return replace(failure, unchecked=(first, first + skipped.strip().count("\n")))


def _explanation(ws: Workspace, failure: Failure) -> Explanation:
    hidden, lines = failure.source.hidden_lines, failure.unchecked
    shown = failure.kind == "step" and not failure.no_goal
    return Explanation(
        tuple(dict.fromkeys(failure.goals)) if shown else (),
        _state(ws, failure),
        lines and (lines[0] - hidden, lines[1] - hidden),
    )


def _state(ws: Workspace, failure: Failure) -> str | None:
    """It points into the caller's own text, so that it follows edits and its pastes fit there."""
    step, source = failure.step, failure.source
    if step is None or failure.no_goal or failure.kind not in ("step", "goals"):
        return None
    steps: tuple[str, ...] = ()
    if failure.kind == "goals":
        # The goals that a block leaves are those after its last step, if that had only one.
        if [run.before for run in step.runs] != [1] or _has_error(failure):
            return None
        steps = (step.text(source.text),)
    return ws.states.goal(source, *position_of(source.text, step.start), steps)


def _has_error(failure: Failure) -> bool:
    """Whether there is one within the failure's step."""
    assert failure.step
    text, step = failure.source.text, failure.step
    start, stop = position_of(text, step.start), position_of(text, step.stop)
    notes = failure.proof.result.notes
    return any(n.severity == "error" and start <= (n.line, n.column) < stop for n in notes)
