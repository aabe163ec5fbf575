"""Locks a statement as a problem, and finds one that is locked."""

from collections.abc import Sequence

import anyio

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.source import normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems import statement_errors
from lean_mcp.problems.exporting import export
from lean_mcp.problems.libraries import build_imports, changed_libraries, library_versions
from lean_mcp.problems.mathlib_clone import is_unchanged_mathlib
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.project.trusted_libraries import from_mathlib, own_digest
from lean_mcp.store.database import OWN, Locked
from safeverify.problem import InvalidProblem, Problem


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
    found = await library_versions(project, exported)
    if problem.holes or exported.sites:
        found[OWN] = await anyio.to_thread.run_sync(own_digest, project, exported.own_modules)
    return Locked(problem, found, context)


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


async def find(ws: Workspace, name: str) -> Locked:
    store = ws.store
    if locked := store.get(ws.accept(name, "The name")):
        return locked
    if store.is_folder(name):
        raise LeanMcpError(
            f"{name} is a folder, and this needs a problem that is one file. Edit its files and "
            "call lean_submit, or lock one of them under another name."
        )
    names = store.recent_names(20)
    known = f" Locked here: {', '.join(names)}." if names else ""
    raise LeanMcpError(
        f"There is no problem {name[:200]!r}. Open it with lean_problem and a statement.{known}"
    )
