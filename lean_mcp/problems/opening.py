"""`lean_problem`: locks a statement under a name and gives it a working file, or resumes one."""

import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from lean_mcp.api.backup import keep_beside
from lean_mcp.api.compile import Report, compile_file
from lean_mcp.api.hints import warm_hints
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import same_text
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems import statements
from lean_mcp.problems.exporting import warm_worker
from lean_mcp.problems.judging import Unjudged
from lean_mcp.problems.libraries import changed_libraries, with_library
from lean_mcp.problems.recheck import warm_judge
from lean_mcp.problems.renewal import differences, renewed
from lean_mcp.problems.standing import standing
from lean_mcp.problems.statement_checks import statement_warnings
from lean_mcp.store.database import Best, Locked, Store
from safeverify.problem import InvalidProblem, Problem
from safeverify.verdict import Status

_FOLDER = "Problems"
_LONGEST_NAME = 200


@dataclass(frozen=True)
class OpenedProblem:
    status: Literal["OPEN", "SOLVED", "INVALID", "TIMEOUT"]
    reasons: tuple[str, ...] = ()
    """Why it is not open."""
    working_file: str = ""
    prove: tuple[str, ...] = ()
    holes: tuple[str, ...] = ()
    verdict: Status | None = None
    """On the working file, if it passes and a submission has."""
    lapsed: tuple[str, ...] = ()
    """Lines on an earlier verdict that does not hold, and on what has changed."""
    report: Report | None = None
    """On the working file of an open problem."""
    warnings: tuple[str, ...] = ()
    """About a statement that came with the call."""


def require_name(name: str) -> None:
    if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
        raise LeanMcpError(f"A problem's name is 1 to {_LONGEST_NAME} printable characters.")


def name_taken(name: str) -> InvalidProblem:
    return InvalidProblem(
        f"{name} is locked with another statement or other targets. Resume it with `name` alone, "
        "or choose a new name."
    )


async def open_problem(
    ws: Workspace,
    name: str,
    *,
    statement: str | None = None,
    path: str | None = None,
    targets: Sequence[str] = (),
    timeout: float | None = None,
) -> OpenedProblem:
    require_name(name)
    if statement is not None and path is not None:
        raise LeanMcpError("Give `statement` or `path`, not both.")
    project = ws.project
    store = ws.store
    if path is not None:
        file = project.resolve(path, write=True)
        path, statement = project.display(file), ws.accept(ws.read(file))
    elif statement is not None:
        statement = await with_library(ws, ws.accept(statement, "The statement"))
    try:
        if store.is_folder(name):
            raise name_taken(name)
        if statement is not None and store.get(name) is None:
            # Whoever works inside Mathlib may go on to change what the file imports.
            outside = not (path or "").startswith("Mathlib/")
            locked = await statements.lock(
                ws, statement, targets, path, timeout, beside=f"{_FOLDER}/_", may_pin=outside
            )
            await _add(ws, store, name, locked)
        locked = await statements.find(ws, name)
        if changed := await changed_libraries(ws, locked):
            raise InvalidProblem(changed)
        with suppress(Unjudged):  # It stays open, and no submission is judged until it is renewed.
            locked = await renewed(ws, locked, timeout)
        if not await _is_same(ws, locked, statement, path, targets, timeout):
            raise name_taken(name)
    except InvalidProblem as invalid:
        best = store.best(name)
        earlier = [f"earlier: {best.status}, for the problem as it was locked"] if best else []
        return OpenedProblem("INVALID", (*invalid.args, *earlier))
    except Stopped as stopped:
        why = (stopped.description,)
        return OpenedProblem("TIMEOUT" if stopped.kind == "timeout" else "INVALID", why)
    opened = await _resume(ws, locked, store.best(name), timeout)
    if statement is None or opened.status != "OPEN":
        return opened
    warnings = await statement_warnings(ws, locked.problem, project.resolve(opened.working_file))
    return replace(opened, warnings=tuple(warnings))


async def _add(ws: Workspace, store: Store, name: str, locked: Locked) -> None:
    """Of two calls that race for a name, one wins and the other is compared with it."""
    root = ws.project.root
    stem = re.sub(r"\W+", "_", name)[:50]
    names = (f"{_FOLDER}/{stem}{f'_{n}' if n > 1 else ''}.lean" for n in itertools.count(1))
    free = (n for n in names if not (root / n).exists() and not store.has_working_file(n))
    store.add(replace(locked, name=name, working_file=locked.context or next(free)))


async def _is_same(
    ws: Workspace,
    locked: Locked,
    statement: str | None,
    path: str | None,
    targets: Sequence[str],
    timeout: float | None,
) -> bool:
    problem = locked.problem
    if targets and Problem.lock(problem.source, problem.export, targets).chosen != problem.chosen:
        return False
    if statement is None or same_text(statement, problem.source):
        return True
    if path != locked.working_file:
        return False
    # The working file, with some proofs in it by now.
    best = ws.store.best(locked.name or "")
    try:
        return bool(best and best.is_in(statement)) or not await differences(
            ws, locked, statement, timeout
        )
    except Unjudged as why:
        raise InvalidProblem(
            f"{path} has changed, and cannot be compared with the locked statement: {why}",
            "Mend that, or resume with `name` alone.",
        ) from None


async def _resume(
    ws: Workspace, locked: Locked, best: Best | None, timeout: float | None
) -> OpenedProblem:
    problem, path = locked.problem, locked.working_file or ""
    project = ws.project
    file = project.resolve(str(project.root / path), write=True)
    if not file.exists():
        source = best.source if best and not best.inherited else problem.source
        ws.write(file, source if source.endswith("\n") else f"{source}\n")
    now = await standing(ws, locked, timeout)
    opened = OpenedProblem(
        "SOLVED",
        working_file=path,
        prove=tuple(problem.items[i].name for i in problem.asked if i not in problem.holes),
        holes=tuple(problem.items[i].name for i in problem.holes),
        verdict=now.verdict,
        lapsed=now.lapsed,
    )
    if now.solved:
        return opened
    if best and now.lapsed and not best.is_in(ws.accept(ws.read(file))):
        copy = project.display(keep_beside(ws, file, best.source))
        opened = replace(opened, lapsed=(*now.lapsed, f"the earlier text is kept as {copy}"))
    report = await compile_file(ws, path, timeout=timeout)
    for warm in (warm_worker, warm_judge):
        ws.tasks.start(warm, ws, locked)
    ws.tasks.start(warm_hints, ws)
    return replace(opened, status="OPEN", report=report)
