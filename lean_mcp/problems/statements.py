"""Turning a statement into a locked problem, and the warm state that judging keeps."""

from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar

import anyio
from cachetools import LRUCache

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import ACTIVITY, Activity
from lean_mcp.engine.judges import Judges
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems import statement_errors
from lean_mcp.problems.mathlib_clone import is_unchanged_mathlib
from lean_mcp.project.lake import ImportFailure, ImportsFailed
from lean_mcp.project.project import Project
from lean_mcp.project.trusted_libraries import build_mark, from_mathlib, own_digest, versions
from lean_mcp.store.database import OWN, PINNED, Locked, Store, store_path
from lean_mcp.store.identity import attach
from lean_mcp.system.process import ChildDied
from safeverify import facts, legality, signatures
from safeverify.problem import InvalidProblem, Problem
from safeverify.verdict import Verdict, Violation
from safeverify.worker_export import Export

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
        self.passed: LRUCache[object, Verdict] = LRUCache(1024)
        """Verdicts with no violation, by all that they rest on."""

    async def store(self) -> Store:
        root = (await self._ws.project()).root
        self._store = self._store or Store(store_path(self._ws.settings.data_dir, root))
        attach(self._store, root)  # Each time, as another project may have taken this one's place.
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
    *,
    beside: str | None = None,
    pinned: Sequence[str] = (),
    variant_of: Problem | None = None,
) -> Export:
    """Elaborates a submission `against` a problem, or with None a problem.

    Files that the text names are looked for `beside` that one, or else in the project's root.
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
        "claims": not against or bool(against.export.sites) or any(i.transient for i in given),
        "pinned": pinned,
        "signatures": variant_of and [(i.name, i.binders) for i in variant_of.items if i.meaning],
    }
    resume = bool(against) and ws.settings.reuse
    beside = context or beside or "./<input>"
    reply = await (await ws.engine()).call(
        "export",
        Source(normalise(text), project.context_file(context), hidden_lines=hidden_lines),
        payload={"export": payload, "lint": False, "resume": resume, "beside": beside},
        timeout=timeout,
        role=SUBMISSION_ROLE.get() if against else "statement",
    )
    return Export.model_validate(reply)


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


def describe(failure: ImportFailure) -> str:
    place = f"{failure.path}:" if failure.path else ""
    return f"{place}{failure.line}:{failure.column} error: {failure.message}"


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
    project = await ws.project()
    try:
        header = await (await ws.engine()).header(normalise(statement))
        pinned = from_mathlib(i.module for i in header.imports if may_pin)
        pinned = pinned if pinned and await is_unchanged_mathlib(project) else []
        exported = await export(ws, statement, context, None, timeout, beside=beside, pinned=pinned)
    except ImportsFailed as failed:
        raise InvalidProblem(*map(describe, failed.errors)) from None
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
    now = await anyio.to_thread.run_sync(own_digest, await ws.project(), problem.export.own_modules)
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
    kept = (await ws.service(Judging)).statements
    # The stamp changes with any imported module, the project's own included.
    key = (statement, tuple(targets), context, await build_imports(ws, statement, context))
    if (locked := kept.get(key)) and not await changed_libraries(ws, locked):
        return locked
    kept[key] = locked = await lock(ws, statement, targets, context, timeout)
    return locked


async def build_imports(ws: Workspace, text: str, context: str | None) -> str | None:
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
    imports = (await ws.library_imports()).strip()
    with suppress(ImportsFailed):
        engine = await ws.engine()
        if imports and await engine.header(text) == await engine.header(""):
            return imports
    return ""


async def with_library(ws: Workspace, statement: str) -> str:
    imports = await library_for(ws, statement)
    return f"{imports}\n\n{statement}" if imports else statement


async def warm_worker(ws: Workspace, locked: Locked) -> None:
    """A background task. The first submission reports any failure, here and in `warm_judge`."""
    ACTIVITY.set(Activity())
    with suppress(LeanMcpError, ImportsFailed, Stopped):
        await (await ws.engine()).warm(locked.problem.source, SUBMISSION_ROLE.get())


async def warm_judge(ws: Workspace, locked: Locked) -> None:
    """Has a judge import the problem's libraries and walk what the statement rests on."""
    ACTIVITY.set(Activity())
    judges = await (await ws.service(Judging)).judges()
    problem, build = locked.problem, locked.versions.get(PINNED, "")
    with suppress(LeanMcpError, ChildDied, TimeoutError):
        modules = facts.modules_for(problem.export)
        async with judges.lease(modules, build=build, warming=True) as leased:
            await leased.warm(problem, ws.settings.timeout)
