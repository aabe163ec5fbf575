"""Chooses the backend: the worker if its core builds and passes a self-test, else the fallback."""

from dataclasses import dataclass
from functools import partial

from lean_mcp.engine import selftest
from lean_mcp.engine.backend import Backend
from lean_mcp.engine.background import Background
from lean_mcp.engine.dispatcher import Dispatcher
from lean_mcp.engine.part_builder import PartBuilder
from lean_mcp.engine.parts import CORE, SOURCES
from lean_mcp.engine.pool import Pool
from lean_mcp.engine.snapshots import Snapshots
from lean_mcp.engine.worker import Worker
from lean_mcp.engine.worker_backend import WorkerBackend
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.own_programs import BuildFailed, OwnPackage
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress

_FALLBACK_LACKS = (
    "speed (no reuse after an edit, a process for each file and each submission)",
    "search by type and by goal; search by meaning sees only names",
    "lean_fix, lean_refactor, and lean_plan's action `lift`",
    "statement checks and counterexamples",
    "profiles and training traces",
    "lean_try in a declaration that has an earlier error",
)


@dataclass(frozen=True)
class Choice:
    backend: Backend
    why: str = ""
    lacks: tuple[str, ...] = ()
    parts: PartBuilder | None = None
    """For the worker: its optional parts, any of which it may lack too."""


class _Unfit(LeanMcpError):
    def __init__(self, faults: dict[str, str]) -> None:
        super().__init__(f"The worker failed its self-test: {selftest.summary(faults)}")


async def choose(project: Project, pool: Pool, tasks: Background, progress: Progress) -> Choice:
    wanted = project.settings.engine
    if wanted == "lsp":
        return _fallback(project, pool, tasks, progress, "The engine setting is lsp.")
    try:
        return await _worker(project, pool, tasks, progress)
    except (BuildFailed, _Unfit) as failure:
        if wanted == "worker":
            raise
        progress("The worker is of no use on this Lean: using its language server")
        return _fallback(project, pool, tasks, progress, str(failure))


async def _worker(project: Project, pool: Pool, tasks: Background, progress: Progress) -> Choice:
    package = OwnPackage(project.toolchain, SOURCES, project.settings.cache_dir)
    [program] = await package.build([CORE], progress)

    async def spawn(*, reuse: bool = True) -> Worker:
        # A sandbox is fixed when its process starts, and a part may be built after that.
        child = await project.spawn(program, read=[package.products])
        return Worker(child, parts.libraries, reuse=reuse, snapshots=snapshots)

    parts = PartBuilder(package, spawn, progress)
    snapshots = Snapshots(project, pool, tasks, program, parts.libraries)
    faults = await selftest.core_faults(spawn, program.parent, progress)
    if faults.keys() - {"reuse"}:
        raise _Unfit(faults)
    reuse = project.settings.reuse and not faults
    dispatcher = Dispatcher(project, pool, tasks, progress, partial(spawn, reuse=reuse))
    backend = WorkerBackend(project, dispatcher, parts, tasks, progress, reuse=reuse)
    tasks.start(parts.build_in_turn)
    if faults:
        return Choice(backend, str(_Unfit(faults)), ("reuse after an edit",), parts)
    return Choice(backend, parts=parts)


def _fallback(
    project: Project, pool: Pool, tasks: Background, progress: Progress, why: str
) -> Choice:
    # Few users need leanclient, and it takes a while to import.
    from lean_mcp.engine.fallback.backend import FallbackBackend

    return Choice(FallbackBackend(project, pool, tasks, progress), why, _FALLBACK_LACKS)
