"""A locked problem elaborated again, with expected answers or wider signatures in its sorries."""

from collections.abc import Sequence

import anyio

from lean_mcp.api.workspace import Workspace
from lean_mcp.problems.exporting import export_for
from lean_mcp.project.trusted_libraries import own_digest
from lean_mcp.store.database import OWN, Locked
from safeverify import signatures
from safeverify.problem import Problem
from safeverify.verdict import Violation
from safeverify.worker_export import Export


async def variants(
    ws: Workspace, locked: Locked, texts: Sequence[str], timeout: float | None
) -> list[Problem]:
    """Elaborates the problem again, with other text for some of its sorries.

    There are none once an imported module of the project has changed: a new instance or macro
    there could give a numeral or a hypothesis any meaning.
    """
    problem = locked.problem
    found = [
        Problem(text, await export_for(ws, locked, text, timeout, submitted=False), problem.chosen)
        for text in texts
    ]
    if not found:
        return []
    now = await anyio.to_thread.run_sync(own_digest, ws.project, problem.export.own_modules)
    return found if now == locked.versions.get(OWN) else []


async def as_filled(
    ws: Workspace, locked: Locked, submission: Export, timeout: float | None
) -> tuple[Problem, Violation | None]:
    """The problem, with the signatures that it has if its sorries use what the submission's do.

    If those would make it another problem: the problem as it was locked, and the reason.
    """
    problem = locked.problem
    text = signatures.widened_text(problem, submission)
    found = await variants(ws, locked, [text] if text else [], timeout)
    objection = signatures.objection(problem, found[0]) if found else None
    return found[0] if found and not objection else problem, objection
