"""Compares a text with a locked problem, and locks again what an earlier release locked."""

from dataclasses import replace

from lean_mcp.api.workspace import Workspace
from lean_mcp.problems import statements
from lean_mcp.problems.judging import Unjudged, export_or_reject
from lean_mcp.problems.recheck import CHANGED, UNDECIDED, judge
from lean_mcp.problems.submission import Submission
from lean_mcp.store.database import OWN, Locked
from safeverify.verdict import Rule, Verdict, Violation
from safeverify.worker_export import FORMAT


async def renewed(ws: Workspace, locked: Locked, timeout: float | None) -> Locked:
    """A problem that an earlier release locked, locked again with all its obligations.

    Raises `InvalidProblem`, `Stopped`, or `Unjudged` if its text no longer means what it did.
    """
    problem = locked.problem
    if problem.export.format >= FORMAT:
        return locked
    if changes := await differences(ws, locked, problem.source, timeout):
        raise Unjudged(*(replace(change, rule=Rule.ENVIRONMENT) for change in changes))
    file = locked.working_file
    new = await statements.lock(
        ws, problem.source, problem.chosen, locked.context, timeout, beside=file, may_pin=False
    )
    first = {name: version for name, version in locked.versions.items() if name == OWN}
    locked = replace(locked, problem=new.problem, versions=new.versions | first)
    ws.store.renew(locked)
    return locked


async def differences(
    ws: Workspace, locked: Locked, text: str, timeout: float | None
) -> list[Violation]:
    """How a text, whatever its proofs, differs from a problem. Raises `Unjudged` if unknown."""
    exported = await export_or_reject(ws, Submission(locked, text), timeout)
    if isinstance(exported, Verdict):
        raise Unjudged(*exported.violations)
    found = (await judge(ws, locked, exported, timeout=timeout)).violations
    if faults := [v for v in found if v.rule in {*UNDECIDED, Rule.TIMEOUT}]:
        raise Unjudged(*faults)
    return [v for v in found if v.rule in CHANGED - {Rule.DISPROOF}]
