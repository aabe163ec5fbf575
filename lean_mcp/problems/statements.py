"""Turning a statement into a locked problem, and elaborating other texts in its place."""

from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar

import anyio

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.exporting import ExportOptions, ExportText
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems import statement_errors
from lean_mcp.problems.mathlib_clone import is_unchanged_mathlib
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.project.project import Project
from lean_mcp.project.trusted_libraries import build_mark, from_mathlib, own_digest, versions
from lean_mcp.store.database import OWN, PINNED, Locked
from safeverify import facts, legality, signatures
from safeverify.problem import InvalidProblem, Problem
from safeverify.verdict import Violation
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
    request = ExportText(options, resume, beside=context or beside or "./<input>")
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
    )


async def lock(
    ws: Workspace,
    statement: str,
    targets: Sequence[str] = (),
    context: str | None = None,
    timeout: float | None = None,
    *,
    beside: str | None = None,
    may_pin: bool = True,
) -> Locked:
    """Raises `InvalidProblem`, or `Stopped` if Lean did not finish."""
    project = ws.project
    try:
        header = await ws.engine.header(normalise(statement))
        pinned = from_mathlib(i.module for i in header.imports if may_pin)
        pinned = pinned if pinned and await is_unchanged_mathlib(project) else []
        exported = await export(ws, statement, context, None, timeout, beside=beside, pinned=pinned)
    except ImportsFailed as failed:
        raise InvalidProblem(*map(str, failed.errors)) from None
    if exported.errors:
        raise InvalidProblem(*statement_errors.explain(normalise(statement), exported.errors))
    problem = Problem.lock(statement, exported, targets)
    found = await _versions(project, exported)
    if problem.holes or exported.sites:
        found[OWN] = await anyio.to_thread.run_sync(own_digest, project, exported.own_modules)
    return Locked(problem, found, context)


async def _versions(project: Project, exported: Export) -> dict[str, str]:
    found = versions(project, facts.modules_for(exported))
    if modules := exported.pinned_modules:
        found[PINNED] = await anyio.to_thread.run_sync(build_mark, project, modules)
    return found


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


async def lock_for_call(
    ws: Workspace,
    statement: str,
    targets: Sequence[str],
    context: str | None,
    timeout: float | None,
) -> Locked:
    """`lock`, for a statement that may come again with many submissions."""
    kept = ws.statements
    # The stamp changes with any imported module, the project's own included.
    key = (statement, tuple(targets), context, await build_imports(ws, statement, context))
    if (locked := kept.get(key)) and not await changed_libraries(ws, locked):
        return locked
    kept[key] = locked = await lock(ws, statement, targets, context, timeout)
    return locked


async def build_imports(ws: Workspace, text: str, context: str | None) -> str | None:
    """Their stamp, or None if they do not build: the call that needs them says why."""
    project = ws.project
    with suppress(ImportsFailed):
        header = await ws.engine.header(text)
        setup = await project.setup(header, project.context_file(context), ws.progress)
        return repr((setup.stamp, setup.module_name, setup.options))
    return None


async def find(ws: Workspace, name: str) -> Locked:
    store = ws.store
    if locked := store.get(ws.accept(name, "The name")):
        return locked
    names = store.recent_names(20)
    known = f" Locked here: {', '.join(names)}." if names else ""
    raise LeanMcpError(
        f"There is no problem {name[:200]!r}. Open it with lean_problem and a statement.{known}"
    )


async def changed_libraries(ws: Workspace, locked: Locked) -> str:
    """Says which trusted libraries are no longer those that the problem was locked with."""
    project = ws.project
    await build_imports(ws, locked.problem.source, locked.context)  # Only then does a change show.
    now = await _versions(project, locked.problem.export)
    changed = sorted({name for name, _ in now.items() ^ locked.versions.items()} - {OWN})
    if not changed:
        return ""
    return (
        f"{', '.join(changed)} changed after the problem was locked. Restore that version, or "
        "lock the statement under a new name."
    )


async def library_for(ws: Workspace, text: str) -> str:
    """`import Mathlib` if the project has it and the text has no header. Otherwise nothing."""
    imports = ws.library_imports().strip()
    with suppress(ImportsFailed):
        engine = ws.engine
        if imports and await engine.header(text) == await engine.header(""):
            return imports
    return ""


async def with_library(ws: Workspace, statement: str) -> str:
    imports = await library_for(ws, statement)
    return f"{imports}\n\n{statement}" if imports else statement


async def warm_worker(ws: Workspace, locked: Locked) -> None:
    """A background task: has a worker for submissions load the problem's imports."""
    await ws.engine.warm(locked.problem.source, SUBMISSION_ROLE.get())


async def warm_judge(ws: Workspace, locked: Locked) -> None:
    """A background task: has a judge import the libraries and walk what the statement rests on."""
    problem, build = locked.problem, locked.versions.get(PINNED, "")
    with suppress(TimeoutError):
        modules = facts.modules_for(problem.export)
        async with ws.judges.lease(modules, build=build, warming=True) as leased:
            await leased.warm(problem, ws.settings.timeout)
