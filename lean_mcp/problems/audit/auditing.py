"""`lean_audit`: compares the working files with a commit, by what they mean."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import get_args

from anyio.to_thread import run_sync

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import activity
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.audit import project_builds
from lean_mcp.problems.audit.built_modules import ProjectBuild
from lean_mcp.problems.audit.comparison import BuildComparison, compare_builds
from lean_mcp.problems.audit.configuration import configuration_changes
from lean_mcp.problems.audit.declaration_graph import Vertex
from lean_mcp.problems.audit.findings import Audit, ReviewItem, ReviewKind
from lean_mcp.problems.audit.private_copy import PrivateCopy, copies_in_use
from lean_mcp.problems.audit.project_builds import BuildOutcome, in_scope
from lean_mcp.problems.audit.review import Review
from lean_mcp.project.lakelog import ImportFailure
from lean_mcp.project.revision import resolve_commit

_PRINTED_MODULES = 10


async def audit(ws: Workspace, base: str = "HEAD", path: str | None = None) -> Audit:
    return (await audit_with_builds(ws, base, path))[0]


async def audit_with_builds(
    ws: Workspace, base: str = "HEAD", path: str | None = None
) -> tuple[Audit, BuildComparison | None]:
    """Also gives the comparison, unless the project does not build."""
    root, scope = ws.project.root, await project_builds.scope_of(ws, path)
    commit = await run_sync(resolve_commit, root, base)
    activity().inputs["base", base] = lambda: _is_still(ws, base, commit)
    async with copies_in_use(ws):
        before, outcome = await _builds(ws, commit, scope)
        now = outcome.build
        if not (now.modules or now.unbuilt or before.modules):
            raise LeanMcpError(f"No library of the project has a Lean file in {scope or root}.")
        if _fails(before, outcome, scope):
            return Audit("FAIL", commit, scope, errors=outcome.errors), None
        comparison = await compare_builds(ws, before, now)
        if refused := list(kernel_errors(comparison)):
            return Audit("FAIL", commit, scope, errors=refused), comparison
        bv_decide = ws.settings.allow_bv_decide
        review = await run_sync(lambda: Review(comparison, scope, bv_decide=bv_decide))
        await _print_signatures(ws, commit, comparison, review)
    configured = await run_sync(
        configuration_changes, ws.project, commit, before.sources, now.sources
    )
    items = [*review.items, *configured, *_dropped(before, now), *_unchecked(before, now, scope)]
    items.sort(key=lambda item: get_args(ReviewKind).index(item.kind))
    result = Audit(
        "REVIEW" if items else "CLEAN",
        commit,
        scope,
        items,
        review.filled(),
        review.added(),
        review.restated(),
        left_out=now.unbuilt,
        modules=len(now.modules),
        rechecked=len(comparison.facts.outcomes),
    )
    return result, comparison


def kernel_errors(comparison: BuildComparison) -> Iterator[ImportFailure]:
    for vertex, outcome in comparison.facts.outcomes.items():
        if outcome.status == "refused":
            message = f"the kernel refuses {vertex.name}: {outcome.reason}"
            yield ImportFailure(vertex.path, vertex.line, 1, message)


def _is_still(ws: Workspace, base: str, commit: str) -> bool:
    with suppress(LeanMcpError):
        return base == commit or resolve_commit(ws.project.root, base) == commit
    return False


async def _builds(ws: Workspace, commit: str, scope: str) -> tuple[ProjectBuild, BuildOutcome]:
    """The base also has the files outside `scope` that only the working files import."""
    before, outcome = await _builds_of_scope(ws, commit, scope)
    imported = (outcome.build.paths & before.sources.keys()) - before.paths
    if also := sorted(path for path in imported if not in_scope(path, scope)):
        cached = await run_sync(project_builds.cached_commit, ws, commit, scope, also)
        if cached and project_builds.has_todays_libraries(ws, cached):
            return cached, outcome
        before = await project_builds.build_commit(ws, commit, scope, also)
    return before, outcome


async def _builds_of_scope(
    ws: Workspace, commit: str, scope: str
) -> tuple[ProjectBuild, BuildOutcome]:
    if cached := await run_sync(project_builds.cached_commit, ws, commit, scope):
        outcome = await project_builds.build_working_files(ws, scope, cached)
        if project_builds.has_todays_libraries(ws, cached):
            return cached, outcome
    before = await project_builds.build_commit(ws, commit, scope)
    return before, await project_builds.build_working_files(ws, scope, before)


def _fails(before: ProjectBuild, outcome: BuildOutcome, scope: str) -> bool:
    """Repositories keep files that nothing imports, and that stopped building long ago."""
    now = outcome.build
    forgotten = (p for p in before.unbuilt if before.sources.get(p) == now.sources.get(p))
    return bool(outcome.needed or {*now.unbuilt} - {*(() if scope else forgotten)})


def _dropped(before: ProjectBuild, now: ProjectBuild) -> Iterator[ReviewItem]:
    """Nothing has changed in these, but the project's users and its CI no longer see them."""
    for path in sorted((before.built_by_default & now.paths) - now.built_by_default):
        why = "`lake build` no longer reaches this file"
        yield ReviewItem("configuration", "", path, 1, why)


def _unchecked(before: ProjectBuild, now: ProjectBuild, scope: str) -> Iterator[ReviewItem]:
    """The files whose change could not be compared."""
    was, built = before.paths, now.paths
    for path in sorted(before.sources.keys() | now.sources.keys()):
        lean = path.endswith(".lean") and path.rpartition("/")[2] != "lakefile.lean"
        if not (lean and in_scope(path, scope)) or path in was or path in now.unbuilt:
            continue
        if path in before.unbuilt and path in before.sources:
            why = "it does not build in the base, so it was not compared"
            yield ReviewItem("unchecked", "", path, 1, why)
        elif before.sources.get(path) == now.sources.get(path):
            continue
        elif path in before.sources:
            why = "it has changed or gone, and was in no library"
            yield ReviewItem("unchecked", "", path, 1, why)
        elif path not in built:
            yield ReviewItem("unchecked", "", path, 1, "it is new, and is in no library")


async def _print_signatures(
    ws: Workspace, commit: str, comparison: BuildComparison, review: Review
) -> None:
    """Shows what Lean made of a text that is the same, such as one under another `variable`."""
    if not review.written_alike:
        return
    await project_builds.check_out(ws, commit)
    olds = list(review.written_alike)
    news = [comparison.pairing.counterpart[old] for old in olds]
    with suppress(LeanMcpError):  # Each item still has the judge's account of the difference.
        before = await _printed(ws, PrivateCopy(ws, "base"), olds)
        after = await _printed(ws, PrivateCopy(ws, "now"), news)
        for old, new in zip(olds, news, strict=True):
            if old in before and new in after and before[old] != after[new]:
                at = review.written_alike[old]
                note = "its text is the same, but Lean now reads it otherwise"
                item = review.items[at]
                review.items[at] = replace(item, note=note, before=before[old], after=after[new])


async def _printed(ws: Workspace, copy: PrivateCopy, vertices: list[Vertex]) -> dict[Vertex, str]:
    by_module: dict[str, list[Vertex]] = defaultdict(list)
    for vertex in vertices:
        by_module[vertex.module].append(vertex)
    project, reader = await copy.open()
    built, _ = await project.build(list(by_module)[:_PRINTED_MODULES], ws.progress)
    found: dict[Vertex, str] = {}
    for module in built:
        names = [vertex.members[0].parts for vertex in by_module[module]]
        found.update(zip(by_module[module], await reader.signatures(module, names), strict=False))
    return found
