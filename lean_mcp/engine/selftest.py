"""A quick test of a freshly built worker: it compiles, but does it tell the truth?

It uses only Lean's own `Init` and none of the project's options, so one result serves every project
on the toolchain.
"""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import anyio

from lean_mcp.engine.lean_process import Work
from lean_mcp.engine.operations.checking import Check, GoalsAt, ParseHeader
from lean_mcp.engine.operations.exporting import ExportText
from lean_mcp.engine.operations.request import R, Request, WorkerFailure
from lean_mcp.engine.operations.trying import Tried, TrySteps
from lean_mcp.engine.parts import EXPORT, Part
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import Opening, Source
from lean_mcp.engine.worker import Worker
from lean_mcp.project import build_memo
from lean_mcp.project.lake import Setup
from lean_mcp.project.toolchain import Progress

_Spawn = Callable[[], Awaitable[Worker]]
_Test = Callable[[Worker], Awaitable[bool]]

_SECONDS = 120
_RETRIES = 2
_TEXT = """\
theorem 𝓪 (n : Nat) : n + 0 = n := by
  simp
theorem b : 1 = 2 := by
  sorry
set_option warn.sorry false in example : False := sorryAx _ false
theorem c : 1 + 0 = 1 := 𝓪 1
example : 2 = 3 := by decide
"""


async def _ask(worker: Worker, request: Request[R], text: str = _TEXT) -> R:
    document = None if isinstance(request, ParseHeader | ExportText) else "self-test"
    return await worker.call(request, Work(Source(text, document=document), _SECONDS))


async def _faults(worker: Worker, text: str) -> dict[int, str]:
    commands = (await _ask(worker, Check(), text)).commands
    return {c.line: "error" if c.failed else "sorry" for c in commands if c.failed or c.holes}


async def _import(worker: Worker) -> None:
    header = (await _ask(worker, ParseHeader(), "")).header
    await worker.load(Opening(header, None), Setup("_stdin", {}, (), [], [], ""), _SECONDS)


async def _check(worker: Worker) -> bool:
    await _import(worker)
    return await _faults(worker, _TEXT) == {3: "sorry", 5: "sorry", 7: "error"}


async def _goals(worker: Worker) -> bool:
    goals = await _ask(worker, GoalsAt(2))
    return (goals.before, goals.after) == (["n : Nat\n⊢ n + 0 = n"], [])


async def _try(worker: Worker) -> bool:
    async def solves(line: int, tactic: str) -> bool:
        tried = await _ask(worker, TrySteps(line, None, [tactic]))
        if not isinstance(tried, Tried):
            raise WorkerFailure(f"`{tactic}` was not run: {tried}")
        return not (tried.error or tried.goals or tried.objection or "sorryAx" in tried.axioms)

    wrong = [await solves(*attempt) for attempt in [(4, "exact b"), (7, "cases b")]]
    return await solves(2, "omega") and not any(wrong)


async def _export(worker: Worker) -> bool:
    await _import(worker)
    exported = await _ask(worker, ExportText())
    return {"𝓪", "b", "c"} <= {item.name for item in exported.export.items}


async def _reuse(worker: Worker) -> bool:
    """A broken proof that moves the later commands, and then a statement that they depend on."""
    broken = _TEXT.replace("  simp\n", "  skip\n  skip\n")
    expected = {1: "error", 4: "sorry", 6: "sorry", 8: "error"}
    first = await _faults(worker, broken)
    second = await _faults(worker, broken.replace("n + 0 = n", "n + 1 = n"))
    return first == expected and second == expected | {7: "error"}


async def core_faults(spawn: _Spawn, folder: Path, progress: Progress) -> dict[str, str]:
    """What went wrong in each test that failed. The result is kept in the program's folder."""
    # Reuse is last, since a fault there spoils the document.
    tests: dict[str, _Test] = {"check": _check, "goals": _goals, "try": _try, "reuse": _reuse}
    record = folder / "self-test.memo"
    return await _run(spawn, tests, record, lambda: progress("Testing the worker"))


async def part_faults(
    spawn: _Spawn, part: Part, libraries: Sequence[Path], progress: Progress
) -> dict[str, str]:
    """The same for a part. One that crashes when it is loaded then costs no warm process."""

    async def load(worker: Worker) -> bool:
        await worker.load_part(part, libraries)
        return True

    tests: dict[str, _Test] = {"loading": load}
    if part is EXPORT:
        tests["export"] = _export
    # A library that has been written to since is tested again.
    written = max(library.stat().st_mtime_ns for library in libraries)
    record = libraries[-1].with_name(f"self-test-{written}.memo")
    return await _run(spawn, tests, record, lambda: progress(f"Testing the part {part.name}"))


def summary(faults: dict[str, str]) -> str:
    return "; ".join(f"{test} {fault}" for test, fault in faults.items())


async def _run(
    spawn: _Spawn,
    tests: dict[str, _Test],
    record: Path,
    announce: Callable[[], None],
    retries: int = _RETRIES,
) -> dict[str, str]:
    """Each test needs the first."""
    found: dict[str, str] | None = build_memo.recall(record)
    if found is not None:
        return found
    announce()
    found = {}
    worker = await spawn()
    try:
        for name, passes in tests.items():
            try:
                if not await passes(worker):
                    found[name] = "gave a wrong answer"
            except WorkerFailure as failure:
                found[name] = f"failed: {failure}"
            except Stopped as stopped:
                if retries and worker.child.killed_from_outside:
                    return await _run(spawn, tests, record, announce, retries - 1)
                # The machine or this project's limits may be the cause, so nothing is remembered.
                return found | {name: f"did not finish: {stopped.description}"}
            if next(iter(tests)) in found:
                break
    finally:
        with anyio.CancelScope(shield=True):
            await worker.child.aclose()
    build_memo.remember(record, found, build_memo.LASTING if found else None)
    return found
