"""Judging again what a run recorded. A verdict counts only if this version of the judge gave it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.loop.events import Judged
from lean_mcp.loop.records import Iteration, ProblemRecord, Revisions, read_run
from lean_mcp.loop.run_config import RunConfig
from lean_mcp.problems.folder.folder_judging import judge_folder
from lean_mcp.problems.folder.locked_folder import load_folder
from lean_mcp.problems.libraries import build_imports
from lean_mcp.problems.policy import policy_for
from lean_mcp.problems.rows import Result, Row, judge_row
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.project.trusted_libraries import build_hashes
from lean_mcp.sets import Task
from lean_mcp.settings import Settings
from lean_mcp.store.receipt import folder_judge_version, judge_version, sha256
from safeverify.verdict import Status

_NOT_COUNTED = "{} does not count until it is judged again: {}"


async def basis(
    ws: Workspace, settings: Settings, name: str, answers: Mapping[str, str], source: str
) -> str:
    """A hash of all that a verdict on `source` rests on. `settings` are the operator's."""
    project, policy = ws.project, policy_for(settings, name)
    hashes = None
    if await build_imports(ws, source, None):
        with suppress(ImportsFailed):
            header = await ws.engine.header(source)
            imports = [i.module for i in header.imports]
            hashes = sorted(build_hashes(project, imports, project.layout.package_libs).items())
    expected = sorted({**policy.answers, **answers}.items())
    parts = (judge_version(), hashes, policy.strict, sorted(policy.axioms), expected)
    return sha256(repr(parts + ("allow_bv_decide",) * policy.bv_decide))


async def is_stale(
    ws: Workspace, config: RunConfig, name: str, task: Task, past: Iteration
) -> bool:
    """Whether a past iteration passed with another judge, other imports or another policy."""
    if not (verdict := past.verdict) or verdict.status is Status.REJECTED:
        return False
    if task.folder is not None:  # Only a build shows whether its libraries have changed.
        return True
    return verdict.basis != await basis(ws, config.settings, name, task.answers, verdict.source)


async def revisions(
    settings: Settings, runs: Sequence[Path], warn: Callable[[str], None]
) -> Revisions:
    """This judge's verdicts in place of another's. It starts no Lean if there are none.

    Without `allow_bv_decide`, those that rest on certificates are judged again too.
    Each is judged in its run's own project, or where that is gone in the project of `settings`.
    """
    found: Revisions = {}
    async with AsyncExitStack() as stack:
        workspaces: dict[Path | None, Workspace] = {}
        for record in (record for run in runs for record in read_run(run)):
            for old in (it.verdict for it in record.iterations if it.verdict):
                withdrawn = old.certified and not settings.allow_bv_decide
                if not (old.outdated or withdrawn) or (key := record.key(old)) in found:
                    continue
                if (root := _project(record) or settings.project) not in workspaces:
                    chosen = settings.model_copy(update={"project": root})
                    workspaces[root] = await stack.enter_async_context(Workspace.open(chosen))
                if record.problem.folder is not None:
                    try:
                        found[key] = await _revised_folder(workspaces[root], record, old)
                    except LeanMcpError as error:
                        warn(_NOT_COUNTED.format(record.problem.id, error))
                    continue
                row = Row(record.problem.statement, old.source, record.problem.targets)
                result = await judge_row(workspaces[root], row)
                if result.fault or any(reason.rule == "timeout" for reason in result.reasons):
                    warn(_NOT_COUNTED.format(record.problem.id, result.reasons[0].message))
                    if withdrawn:  # With no receipt it is outdated.
                        found[key] = old.model_copy(update={"receipt": {}})
                else:
                    found[key] = _revised(old, result)
                    if withdrawn and found[key].status is Status.REJECTED:
                        warn(f"{record.problem.id} counts only with --allow-bv-decide")
    return found


def _project(record: ProblemRecord) -> Path | None:
    folder = record.opened.project if record.opened else ""
    return Path(folder) if folder and Path(folder).is_dir() else None


async def _revised_folder(ws: Workspace, record: ProblemRecord, old: Judged) -> Judged:
    if not (record.opened and _project(record)):
        raise LeanMcpError("its project is gone. Resume the run.")
    locked = load_folder(ws.store, record.opened.name)
    status = (await judge_folder(ws, locked, locked.files_with(old.source))).verdict.status
    return old.model_copy(update={"status": status, "receipt": {"judge": folder_judge_version()}})


def _revised(old: Judged, result: Result) -> Judged:
    status = Status.REJECTED if result.verdict == "INVALID" else Status(result.verdict)
    # No record holds the official answers, and what matched one then still does.
    supplied = old.receipt.get("policy", {}).get("supplied_answers", ())
    checked = {answer["name"] for answer in old.receipt.get("answers", ())}
    if status is Status.NEEDS_REVIEW and supplied and checked == result.answers.keys():
        status = old.status
    return old.model_copy(update={"status": status, "receipt": {"judge": judge_version()}})
