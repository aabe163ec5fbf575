"""A run: many problems, several at once, on one pool of Lean processes.

Agents work in a project of the run's own, to which the user's is a read-only library. So they can
change neither the user's files nor anything that a statement imports. For a folder as one problem,
that project is a copy of the user's.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from lean_mcp import sets
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.exporting import ExportText
from lean_mcp.errors import LeanMcpError
from lean_mcp.loop.folder_prover import FolderProver
from lean_mcp.loop.journal import Journal
from lean_mcp.loop.prover import Prover
from lean_mcp.loop.records import ProblemRecord, read_run
from lean_mcp.loop.rejudge import is_stale
from lean_mcp.loop.run_config import RunConfig
from lean_mcp.loop.run_folder import by_name
from lean_mcp.loop.session_runner import Tools
from lean_mcp.problems.audit.project_builds import scope_of, sources_of
from lean_mcp.problems.folder.locked_folder import listing
from lean_mcp.project.dependent_project import create_dependent_project, create_project_copy
from lean_mcp.project.lakefile import Options
from lean_mcp.project.project import Project
from lean_mcp.project.revision import working_files
from lean_mcp.sets import BadRow, Task
from lean_mcp.store.receipt import sha256


async def read_tasks(ws: Workspace, path: Path, config: RunConfig) -> tuple[dict[str, Task], int]:
    """The problems by name, and the number of rows that are none."""
    tasks, bad = [], 0
    project, out = ws.project, config.folder.path.resolve()
    async for task in sets.read(ws, path):
        if task.path and task.path.resolve().is_relative_to(out):
            continue
        if isinstance(task, BadRow):
            config.show(str(task))
            bad += 1
            continue
        if task.answers and project.sandbox_name is None:
            raise LeanMcpError(f"Without the sandbox, Lean code could read {task.id}'s answer.")
        await sets.require_hidden(ws, task)
        tasks.append(task)
    if not tasks:
        raise LeanMcpError(f"{path} holds no problem.")
    return by_name(tasks), bad


async def folder_task(
    ws: Workspace, path: Path, targets: Sequence[str], config: RunConfig
) -> dict[str, Task]:
    """A folder of the project as one problem. A resumed run must find the same sources."""
    if not path.is_dir():
        raise LeanMcpError(f"There is no folder {path}.")
    root, out = ws.project.root, config.folder.path.resolve()
    folder = await scope_of(ws, str(path.resolve())) or "."
    every = await run_sync(working_files, ws.project)
    files = {name: data for name, data in every.items() if not (root / name).is_relative_to(out)}
    digest = sha256(listing(sources_of(files)))
    statement = f"The folder {folder}, in a project whose sources have the hash {digest}"
    task = Task(path.resolve().name, statement, tuple(targets), folder=folder, files=files)
    return by_name([task])


async def _is_finished(
    ws: Workspace, config: RunConfig, name: str, task: Task, record: ProblemRecord
) -> bool:
    """A stalled problem is tried again, as the project may have been mended."""
    for iteration in record.iterations:
        if await is_stale(ws, config, name, task, iteration):
            return False
    if record.closed and record.closed.outcome == "budget":
        return bool(config.budget.spent(record.cost, record.seconds, config.total_dollars))
    return record.closed is not None and not record.stalled


async def _options(ws: Workspace, task: Task) -> Options | None:
    """Those of its library, if it is a file of the user's project."""
    project = ws.project
    if not (task.context and project.owns(file := (project.root / task.context).resolve())):
        return None
    return (await project.setup(await ws.engine.header(""), file, ws.progress)).options


async def prove_all(
    ws: Workspace,
    tools: Tools,
    config: RunConfig,
    tasks: dict[str, Task],
    done: Callable[[str, ProblemRecord], None],
) -> None:
    """`done` gets each closed record, those of earlier runs first.

    A lasting failure stops all problems, and is raised. Running this again resumes them.
    """
    project = ws.project
    failure: BaseException | None = None
    with config.folder.claim() as run_id:
        for earlier in read_run(config.folder.path):
            if earlier.opened:
                config.dollars[earlier.opened.name] = earlier.cost.dollars or 0
        waiting: dict[str, str] = {}
        projects: dict[str, Callable[[Project, str], Path]] = {}
        for name, task in tasks.items():
            record = config.folder.recorded(name, task)
            if record and await _is_finished(ws, config, name, task, record):
                done(name, record)
            elif task.folder is not None:
                waiting[name] = f"run-{run_id}-copy"
                projects[waiting[name]] = partial(create_project_copy, files=task.files)
            else:
                options = await _options(ws, task)
                digest = hashlib.sha256(repr(sorted((options or {}).items())).encode()).hexdigest()
                waiting[name] = f"run-{run_id}" + ("" if options is None else f"-{digest[:8]}")
                projects[waiting[name]] = partial(create_dependent_project, options=options)

        async def work(names: Iterator[str]) -> None:
            for name in names:
                spent = config.total_dollars >= config.budget.total_dollars
                if not spent or name in config.dollars:
                    # Reading a long journal must not hold up the other problems' agents.
                    journal = await run_sync(Journal, config.folder, name, tasks[name])
                    own = workspaces[waiting[name]]
                    prover = Prover if tasks[name].folder is None else FolderProver
                    await prover(own, tools, config, name, tasks[name], journal).run()
                    done(name, journal.record)

        async with AsyncExitStack() as stack:
            workspaces = {}
            for folder, create in projects.items():
                root = create(project, folder)
                settings = ws.settings.model_copy(update={"project": root, "answers": {}})
                opening = Workspace.open(settings, ws.pool, show=ws.progress)
                opened = await stack.enter_async_context(opening)
                # A failure here is the run's, not each problem's.
                await opened.engine.prepare(ExportText)
                workspaces[folder] = opened
            try:
                async with anyio.create_task_group() as jobs:
                    names = iter(waiting)
                    for _ in range(min(config.jobs, len(waiting))):
                        jobs.start_soon(work, names)
            except* LeanMcpError as failures:
                failure = failures
    while isinstance(failure, BaseExceptionGroup):
        failure = failure.exceptions[0]
    if failure:
        raise failure
