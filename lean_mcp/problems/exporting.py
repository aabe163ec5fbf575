"""Has a worker elaborate a statement or a submission, and export its declarations."""

from collections.abc import Sequence
from contextvars import ContextVar

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.exporting import ExportOptions, ExportText
from lean_mcp.engine.source import Source, normalise
from lean_mcp.store.database import Locked
from safeverify import legality
from safeverify.problem import Problem
from safeverify.worker_export import Export

SUBMISSION_ROLE = ContextVar("submission_role", default="submission")
"""A task that sets its own gets workers of its own, which keep the start of its last text."""


async def export(
    ws: Workspace,
    text: str,
    context: str | None,
    against: Problem | None,
    timeout: float | None,
    hidden_lines: int = 0,
    *,
    beside: str | None = None,
    pinned: Sequence[str] = (),
    variant_of: Problem | None = None,
    for_row: bool = False,
) -> Export:
    """Elaborates a submission `against` a problem, or with None a problem.

    Files that the text names are looked for `beside` that one, or else in the project's root.
    The two never share a process. Raises `Unfinished` or `WorkerFailure`.
    """
    project = ws.project
    options = ExportOptions(
        problem=against is None,
        own_folders=[str(folder) for folder in project.own_lib_dirs],
        watched=legality.WATCHED,
        pinned=pinned,
    )
    if against is None:
        options.wanted, options.claims = ws.settings.allowed_axioms, True
    else:
        given = against.items
        options.known = [item.fingerprint for item in given if item.stated]
        options.compared = [item.name + end for item in given for end in ("", ".disproof")]
        options.holes = [given[i].name for i in against.holes]
        options.claims = bool(against.export.sites) or any(item.transient for item in given)
    if variant_of is not None:
        options.signatures = [(i.name, i.binders) for i in variant_of.items if i.meaning]
    resume = against is not None and ws.settings.reuse
    beside = context or beside or "./<input>"
    request = ExportText(options, resume, beside)
    if for_row:
        request.first_error, request.native = (
            not ws.settings.all_reasons,
            ws.settings.native_tactics,
        )
    source = Source(normalise(text), project.context_file(context), hidden_lines=hidden_lines)
    role = SUBMISSION_ROLE.get() if against else "statement"
    return (await ws.engine.call(request, source, timeout, role=role)).export


async def export_for(
    ws: Workspace,
    locked: Locked,
    text: str,
    timeout: float | None,
    *,
    submitted: bool,
    hidden_lines: int = 0,
    for_row: bool = False,
) -> Export:
    """`export` in a problem's place: of a submission, or of a variant of the problem."""
    against, original = (locked.problem, None) if submitted else (None, locked.problem)
    return await export(
        ws,
        text,
        locked.context,
        against,
        timeout,
        hidden_lines,
        beside=locked.working_file,
        pinned=locked.pinned,
        variant_of=original,
        for_row=for_row,
    )


async def warm_worker(ws: Workspace, locked: Locked) -> None:
    """A background task: has a worker for submissions load the problem's imports."""
    await ws.engine.warm(locked.problem.source, SUBMISSION_ROLE.get())
