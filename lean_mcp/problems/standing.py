"""Whether a problem is solved, as a fact about the project as it is.

A receipt only says that it once was. The working file is judged again, unless this process has
already passed that text on the same imports.
"""

from dataclasses import dataclass

from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems import submit
from lean_mcp.problems.policy import policy_for
from lean_mcp.problems.renewal import renewed
from lean_mcp.problems.submission import Submission
from lean_mcp.store.database import Best, Locked
from lean_mcp.store.receipt import judge_version, policy_json
from safeverify.problem import InvalidProblem
from safeverify.verdict import Status, Verdict

_SHOWN = 3
_LONGEST = 300


@dataclass(frozen=True)
class Standing:
    verdict: Status | None = None
    """On the working file. None unless it passes, and some submission has passed."""
    lapsed: tuple[str, ...] = ()
    """Lines on an earlier verdict that does not hold, and on what has changed."""

    @property
    def solved(self) -> bool:
        return self.verdict is not None and self.verdict.solved


async def standing(ws: Workspace, locked: Locked, timeout: float | None = None) -> Standing:
    """It writes nothing in the project."""
    best = ws.store.best(locked.name or "")
    if best is None:
        return Standing()
    text, status = None, None
    try:
        root = ws.project.root
        text = ws.accept(ws.read(root / (locked.working_file or "")))
        locked = await renewed(ws, locked, timeout)
        verdict = await submit.examine_once(ws, Submission(locked, text), timeout)
    except InvalidProblem as invalid:
        faults = list(invalid.args)
    except LeanMcpError as error:
        faults = [str(error)]
    else:
        status = None if verdict.violations else verdict.status
        if status and (status.solved or not best.status.solved):
            return Standing(status)
        faults = _faults(verdict)
    head = f"earlier: {best.status}, but {_changes(ws, locked, best, text)}"
    now = (f"now: {' '.join(fault.split())[:_LONGEST]}" for fault in faults[:_SHOWN])
    return Standing(status, (head, *now))


def _faults(verdict: Verdict) -> list[str]:
    return [
        *(
            f"{f'line {v.line} ' if v.line else ''}{v.rule}: {v.message}"
            for v in verdict.violations
        ),
        *(
            f"the answer {answer.name} needs review"
            for answer in verdict.answers
            if answer.needs_review
        ),
    ]


def _changes(ws: Workspace, locked: Locked, best: Best, text: str | None) -> str:
    policy = policy_json(locked.problem, policy_for(ws.settings, locked.name))
    changes = {
        "the working file does not hold that text": text is None or not best.is_in(text),
        "the policy has changed": best.receipt["policy"] != policy,
        "another version of the judge gave that": best.receipt.get("judge") != judge_version(),
    }
    found = " and ".join(change for change, holds in changes.items() if holds)
    return found or "its imports, options or expected answers have changed"
