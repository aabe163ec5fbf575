"""`lean_problem` and `lean_submit` for a folder that is locked under a name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.audit.project_builds import scope_of
from lean_mcp.problems.folder.folder_judging import JudgedFolder, judge_folder, lock_folder
from lean_mcp.problems.folder.folder_verdict import FolderVerdict
from lean_mcp.problems.folder.locked_folder import load_folder, save_folder
from lean_mcp.problems.judging import Unjudged
from lean_mcp.problems.opening import name_taken, require_name
from lean_mcp.problems.standing import Standing, standing
from lean_mcp.problems.statements import find
from safeverify.problem import InvalidProblem
from safeverify.verdict import Status


@dataclass(frozen=True)
class OpenedFolder:
    status: Literal["OPEN", "SOLVED", "INVALID"]
    reasons: tuple[str, ...] = ()
    """Why it is invalid."""
    path: str = ""
    verdict: FolderVerdict | None = None
    """On the files as they are. It is not recorded."""
    submitted: Status | None = None
    """The same verdict's status, if the files pass and a submission has."""
    lapsed: tuple[str, ...] = ()
    """A line on an earlier verdict that does not hold."""


async def open_folder(
    ws: Workspace,
    name: str,
    path: str | None = None,
    targets: Sequence[str] = (),
    timeout: float | None = None,
) -> OpenedFolder:
    """Locks the folder at `path` if the name is free, and otherwise resumes."""
    require_name(name)
    store, fresh, verdict = ws.store, None, None
    try:
        if path is not None and not (store.is_folder(name) or store.get(name)):
            if not ws.project.resolve(path).is_dir():
                raise LeanMcpError(f"There is no folder {path}.")
            fresh, verdict = await lock_folder(ws, path, targets, timeout)
            save_folder(store, name, fresh)
        locked = None if store.get(name) else load_folder(store, name)
        if (
            locked is None
            or (path is not None and await scope_of(ws, path) != locked.scope)
            or (targets and sorted(set(targets)) != locked.chosen)
        ):
            raise name_taken(name)
        if verdict is None or locked != fresh:  # Another call may have won the name.
            verdict = (await judge_folder(ws, locked, timeout=timeout)).verdict
    except InvalidProblem as invalid:
        return OpenedFolder("INVALID", invalid.args)
    except Unjudged as why:
        return OpenedFolder("INVALID", (str(why),))
    now = _standing(ws, name, verdict)
    status: Literal["OPEN", "SOLVED"] = "SOLVED" if now.solved else "OPEN"
    return OpenedFolder(status, (), locked.path, verdict, now.verdict, now.lapsed)


async def examine_folder(ws: Workspace, name: str, timeout: float | None = None) -> JudgedFolder:
    """The verdict on the files as they are, unrecorded. Raises `Unjudged`."""
    return await judge_folder(ws, load_folder(ws.store, name), timeout=timeout)


async def submit_folder(ws: Workspace, name: str, timeout: float | None = None) -> FolderVerdict:
    """Judges the files as they are, and stores the receipt. Raises `Unjudged`."""
    judged = await examine_folder(ws, name, timeout)
    judged.record(ws, name)
    return judged.verdict


async def standing_of(ws: Workspace, name: str) -> Standing:
    """For a problem of either kind."""
    if not ws.store.is_folder(name):
        return await standing(ws, await find(ws, name))
    if (best := ws.store.best(name)) is None:
        return Standing()
    try:
        return _standing(ws, name, (await examine_folder(ws, name)).verdict)
    except LeanMcpError as error:
        return Standing(None, (f"earlier: {best.status}, but it cannot be judged now: {error}",))


def _standing(ws: Workspace, name: str, verdict: FolderVerdict) -> Standing:
    if (best := ws.store.best(name)) is None:
        return Standing()
    if verdict.status is not Status.REJECTED:
        return Standing(verdict.status)
    return Standing(None, (f"earlier: {best.status}, but the files do not pass now",))
