"""Turning a statement into a locked problem, and the warm state that judging keeps."""

from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar

from cachetools import LRUCache

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import ACTIVITY, Activity
from lean_mcp.engine.report import Stopped
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.judges import Judges
from lean_mcp.problems.libraries import own_digest, versions
from lean_mcp.problems.store import OWN, Locked, Store, store_path
from lean_mcp.project.lake import ImportFailure, ImportsFailed
from lean_mcp.project.process import ChildDied
from safeverify import facts, legality
from safeverify.export import Export
from safeverify.problem import InvalidProblem, Problem

_KEPT_BYTES = 64 << 20

SUBMISSION_ROLE = ContextVar("submission_role", default="submission")
"""A task that sets its own gets workers of its own, which keep the start of its last text."""


class Judging:
    """A workspace's store and judges, each opened when first needed."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._store: Store | None = None
        self._judges: Judges | None = None
        self.statements: LRUCache[object, Locked] = LRUCache(
            _KEPT_BYTES, lambda locked: min(len(locked.problem.export.data) + 20_000, _KEPT_BYTES)
        )

    async def store(self) -> Store:
        root = (await self._ws.project()).root
        self._store = self._store or Store(store_path(self._ws.settings.data_dir, root))
        return self._store

    async def judges(self) -> Judges:
        project = await self._ws.project()
        self._judges = self._judges or Judges(project, self._ws.progress)
        return self._judges

    async def aclose(self) -> None:
        if self._judges:
            await self._judges.aclose()
        if self._store:
            self._store.close()


async def store_of(ws: Workspace) -> Store:
    return await (await ws.service(Judging)).store()


async def export(
    ws: Workspace,
    text: str,
    context: str | None,
    against: Problem | None,
    timeout: float | None,
    hidden_lines: int = 0,
) -> Export:
    """Elaborates a submission `against` a problem, or with None a problem.

    The two never share a process. Raises `ImportsFailed`, `Stopped` or `ValidationError`.
    """
    project = await ws.project()
    given = against.items if against else ()
    payload = {
        "problem": against is None,
        "ownFolders": [str(folder) for folder in project.own_lib_dirs],
        "watched": legality.WATCHED,
        "wanted": () if against else ws.settings.allowed_axioms,
        "known": [item.fingerprint for item in given if item.stated],
        "compared": against and [i.name + end for i in given for end in ("", ".disproof")],
        "holes": [given[i].name for i in against.holes] if against else [],
    }
    reply = await (await ws.engine()).call(
        "export",
        Source(normalise(text), project.context_file(context), hidden_lines=hidden_lines),
        payload={"export": payload, "lint": False, "resume": bool(against) and ws.settings.reuse},
        timeout=timeout,
        role=SUBMISSION_ROLE.get() if against else "statement",
    )
    return Export.model_validate(reply)


def describe(failure: ImportFailure) -> str:
    place = f"{failure.path}:" if failure.path else ""
    return f"{place}{failure.line}:{failure.column} error: {failure.message}"


async def lock(
    ws: Workspace,
    statement: str,
    targets: Sequence[str] = (),
    context: str | None = None,
    timeout: float | None = None,
) -> Locked:
    """Raises `InvalidProblem`, or `Stopped` if Lean did not finish."""
    project = await ws.project()
    try:
        exported = await export(ws, statement, context, None, timeout)
    except ImportsFailed as failed:
        raise InvalidProblem(*map(describe, failed.errors)) from None
    problem = Problem.lock(statement, exported, targets)
    found = versions(project, facts.modules_for(exported))
    if problem.holes:
        found[OWN] = own_digest(project, exported.own_modules)
    return Locked(problem, found, context)


async def with_answers(
    ws: Workspace, locked: Locked, texts: Sequence[str], timeout: float | None
) -> list[Problem]:
    """Elaborates the problem again, with expected answers in its holes.

    There are none once an imported module of the project has changed: a new instance or macro
    there could give a numeral any meaning.
    """
    variants = [Problem(t, await export(ws, t, locked.context, None, timeout)) for t in texts]
    project, modules = await ws.project(), locked.problem.export.own_modules
    return variants if variants and own_digest(project, modules) == locked.versions[OWN] else []


async def lock_for_call(
    ws: Workspace,
    statement: str,
    targets: Sequence[str],
    context: str | None,
    timeout: float | None,
) -> Locked:
    """`lock`, for a statement that may come again with many submissions."""
    kept = (await ws.service(Judging)).statements
    # The stamp changes with any imported module, the project's own included.
    key = (statement, tuple(targets), context, await _build_imports(ws, statement, context))
    if (locked := kept.get(key)) and not await changed_libraries(ws, locked):
        return locked
    kept[key] = locked = await lock(ws, statement, targets, context, timeout)
    return locked


async def _build_imports(ws: Workspace, text: str, context: str | None) -> str | None:
    """Their stamp, or None if they do not build: the call that needs them says why."""
    project = await ws.project()
    with suppress(ImportsFailed):
        header = await (await ws.engine()).header(text)
        setup = await project.setup(header, project.context_file(context), ws.progress)
        return repr((setup.stamp, setup.module_name, setup.options))
    return None


async def find(ws: Workspace, name: str) -> Locked:
    store = await store_of(ws)
    if locked := store.get(ws.accept(name, "The name")):
        return locked
    names = store.recent_names(20)
    known = f" Locked here: {', '.join(names)}." if names else ""
    raise LeanMcpError(
        f"There is no problem {name[:200]!r}. Open it with lean_problem and a statement.{known}"
    )


async def changed_libraries(ws: Workspace, locked: Locked) -> str:
    """Says which trusted libraries are no longer those that the problem was locked with."""
    project = await ws.project()
    await _build_imports(ws, locked.problem.source, locked.context)  # Only then does a change show.
    now = versions(project, facts.modules_for(locked.problem.export))
    changed = sorted({name for name, _ in now.items() ^ locked.versions.items()} - {OWN})
    if not changed:
        return ""
    return (
        f"{', '.join(changed)} changed after the problem was locked. Restore that version, or "
        "lock the statement under a new name."
    )


async def library_for(ws: Workspace, text: str) -> str:
    """`import Mathlib` if the project has it and the text has no header. Otherwise nothing."""
    imports = (await ws.library_imports()).strip()
    with suppress(ImportsFailed):
        engine = await ws.engine()
        if imports and await engine.header(text) == await engine.header(""):
            return imports
    return ""


async def with_library(ws: Workspace, statement: str) -> str:
    imports = await library_for(ws, statement)
    return f"{imports}\n\n{statement}" if imports else statement


async def warm_worker(ws: Workspace, problem: Problem) -> None:
    """A background task. The first submission reports any failure, here and in `warm_judge`."""
    ACTIVITY.set(Activity())
    with suppress(LeanMcpError, ImportsFailed, Stopped):
        await (await ws.engine()).warm(problem.source, SUBMISSION_ROLE.get())


async def warm_judge(ws: Workspace, problem: Problem) -> None:
    """Has a judge import the problem's libraries and walk what the statement rests on."""
    ACTIVITY.set(Activity())
    judges = await (await ws.service(Judging)).judges()
    with suppress(LeanMcpError, ChildDied, TimeoutError):
        async with judges.lease(facts.modules_for(problem.export), warming=True) as leased:
            await leased.warm(problem, ws.settings.timeout)
