"""Locks a folder, and judges a later state of its files. Lake builds both in a private copy."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from lean_mcp.api.tokens import tokens
from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.audit import project_builds
from lean_mcp.problems.audit.auditing import kernel_errors
from lean_mcp.problems.audit.built_modules import ProjectBuild
from lean_mcp.problems.audit.comparison import compare_builds
from lean_mcp.problems.audit.private_copy import copies_in_use
from lean_mcp.problems.audit.project_builds import BuildOutcome, in_scope
from lean_mcp.problems.folder.folder_rules import decide_folder
from lean_mcp.problems.folder.folder_verdict import FileViolation, FolderVerdict
from lean_mcp.problems.folder.locked_folder import FORMAT, LockedFolder, for_storing, listing
from lean_mcp.problems.folder.targets import find_targets
from lean_mcp.problems.judging import Unjudged
from lean_mcp.problems.libraries import changed_text
from lean_mcp.problems.policy import policy_for
from lean_mcp.problems.submit import statement_errors
from lean_mcp.project.manifest import lakefile_in
from lean_mcp.project.revision import Files, is_module, modules_in, working_files
from lean_mcp.project.trusted_libraries import versions
from lean_mcp.store.receipt import Receipt, folder_judge_version, policy_json, sha256
from safeverify.problem import InvalidProblem
from safeverify.verdict import Rule, Violation


@dataclass(frozen=True)
class JudgedFolder:
    locked: LockedFolder
    verdict: FolderVerdict
    sources: Mapping[str, str]
    """The files that the verdict is on."""

    def record(self, ws: Workspace, name: str | None) -> Receipt:
        """Stores the receipt, with the files that differ from the locked ones if they pass."""
        problem = listing(self.locked.build.sources)
        receipt = Receipt.of_texts(
            self.verdict.as_verdict(),
            (problem, listing(self.sources)),
            self.verdict.targets,
            ws.project,
            policy_json(None, policy_for(ws.settings, None)),
            folder_judge_version(),
        )
        ws.store.record(name, problem, receipt, self.locked.changes_in(self.sources))
        return receipt


async def lock_folder(
    ws: Workspace, path: str, targets: Sequence[str] = (), timeout: float | None = None
) -> tuple[LockedFolder, FolderVerdict]:
    """Also gives the verdict on the files as they are. Raises `InvalidProblem`."""
    scope = await _require_support(ws, path)
    with _within(timeout):
        async with copies_in_use(ws):
            outcome = await project_builds.build_working_files(ws, scope)
        build = outcome.build
        if build.unbuilt:
            raise InvalidProblem(
                *map(str, outcome.errors), *([] if outcome.errors else build.unbuilt)
            )
        if not targets and (strays := list(_strays(ws, scope, build))):
            raise InvalidProblem(*strays)
        checked = await compare_builds(ws, ProjectBuild(), build)
        if refused := list(kernel_errors(checked)):
            raise InvalidProblem(*map(str, refused))
        found = await run_sync(find_targets, checked, scope, targets)
        chosen, judge = sorted(set(targets)), folder_judge_version()
        locked = LockedFolder(
            FORMAT, scope, chosen, found, for_storing(build), ws.project.revisions(), judge
        )
        return locked, await _verdict(ws, locked, build)


async def judge_folder(
    ws: Workspace, locked: LockedFolder, modules: Files | None = None, timeout: float | None = None
) -> JudgedFolder:
    """The working files, or the project with these `modules` in the place of all its own.

    Raises `Unjudged` if a library is not the one that was locked.
    """
    await _require_support(ws, None)
    with _within(timeout):
        _require_same(locked.revisions, ws.project.revisions())
        async with copies_in_use(ws):
            outcome = await _build(ws, locked, modules)
        build = outcome.build
        if build.unbuilt:
            return JudgedFolder(locked, _failed(locked, outcome), build.sources)
        # Lake has loaded the manifest and built the libraries by now.
        _require_same(locked.revisions, ws.project.revisions())
        _require_same(locked.build.versions, versions(ws.project, locked.build.libraries))
        return JudgedFolder(locked, await _verdict(ws, locked, build), build.sources)


async def judge_copy(ws: Workspace, path: str, copy: Path, targets: Sequence[str]) -> JudgedFolder:
    """Locks a folder for this call only, and judges the Lean files of a copy of the project."""
    if not (copy.is_dir() and lakefile_in(copy)):
        raise LeanMcpError(
            f"{copy} has no lakefile. For a folder, give a whole copy of the project."
        )
    modules = await run_sync(modules_in, ws.project, copy)
    with statement_errors():
        locked, _ = await lock_folder(ws, path, targets)
    return await judge_folder(ws, locked, modules)


async def _require_support(ws: Workspace, path: str | None) -> str:
    """The scope of a path, if folders can be judged here at all."""
    if ws.settings.policy == "strict":
        raise LeanMcpError(
            "The strict policy has rules on the parsed text, and a folder is judged by its build. "
            "Lock one file at a time."
        )
    return await project_builds.scope_of(ws, path)


async def _build(ws: Workspace, locked: LockedFolder, modules: Files | None) -> BuildOutcome:
    if modules is None:
        return await project_builds.build_working_files(ws, locked.scope, locked=locked.build)
    own = await run_sync(working_files, ws.project)
    others = {path: data for path, data in own.items() if not is_module(path)}
    given = {path: data for path, data in modules.items() if is_module(path)}
    return await project_builds.build_files(ws, locked.scope, others | given, locked.build)


async def _verdict(ws: Workspace, locked: LockedFolder, build: ProjectBuild) -> FolderVerdict:
    """The same two builds are not compared twice."""

    def identity() -> str:
        sides = [
            (listing(side.sources), side.versions, {n: m.digest for n, m in side.modules.items()})
            for side in (locked.build, build)
        ]
        return sha256(repr((locked.scope, locked.chosen, locked.targets, sides)))

    key = await run_sync(identity)
    if isinstance(known := ws.folder_verdicts.get(key), FolderVerdict):
        return known
    earlier = await run_sync(lambda: locked.checked_build)
    compared = await compare_builds(ws, earlier, build, lambda old: old.built.is_proof)
    verdict = await run_sync(decide_folder, locked, compared, ws.settings)
    # The kernel may have run out of memory.
    if not any(violation.rule is Rule.KERNEL for violation in verdict.violations):
        ws.folder_verdicts[key] = verdict
    return verdict


def _failed(locked: LockedFolder, outcome: BuildOutcome) -> FolderVerdict:
    errors = [FileViolation(Rule.ERROR, e.line, e.message, (), e.path) for e in outcome.errors]
    unbuilt = outcome.build.unbuilt
    errors = errors or [FileViolation(Rule.ERROR, 1, "it does not build", (), p) for p in unbuilt]
    return FolderVerdict(tuple(t.name for t in locked.targets), tuple(errors), built=False)


def _strays(ws: Workspace, scope: str, build: ProjectBuild) -> Iterator[str]:
    """The files with a `sorry` that Lake does not build. Those of other problems are left alone."""
    built = build.paths
    for path, text in sorted(build.sources.items()):
        stray = is_module(path) and in_scope(path, scope) and path not in built
        unclaimed = stray and not ws.store.has_working_file(path)
        if unclaimed and any(token.text == "sorry" for token in tokens(text)):
            yield (
                f"{path} has a sorry, but is in no library of the lakefile. Add it to one, or "
                "lock a folder without it."
            )


def _require_same(locked: Mapping[str, str], now: Mapping[str, str]) -> None:
    if changed := sorted({name for name, _ in locked.items() ^ now.items()}):
        raise Unjudged(Violation(Rule.ENVIRONMENT, None, changed_text(changed)))


@contextmanager
def _within(timeout: float | None) -> Iterator[None]:
    with anyio.move_on_after(timeout) as limit:
        yield
    if limit.cancelled_caught:
        raise LeanMcpError(
            f"There is no verdict after {timeout:g} s. What was built is kept, so call again."
        )
