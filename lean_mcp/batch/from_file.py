"""A whole batch: read the input, skip what the output has, judge the rest, and sum up."""

import sqlite3
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tqdm import tqdm

from lean_mcp import sets
from lean_mcp.api.workspace import Workspace
from lean_mcp.batch import environment
from lean_mcp.batch.output import Done, Output, claimed
from lean_mcp.batch.row_store import RowStore
from lean_mcp.batch.runner import Runner, row_of, settings_for
from lean_mcp.batch.summary import Summary
from lean_mcp.engine.operations.exporting import ExportText
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.libraries import with_library
from lean_mcp.problems.rows import Result
from lean_mcp.settings import Settings
from lean_mcp.system import machine

_BAD_ROWS_SHOWN = 10


async def run_batch(
    settings: Settings,
    source: Path,
    out: Path,
    *,
    jobs: int | None = None,
    ks: Sequence[int] = (),
    ray: str | None = None,
    progress: bool | None = None,
) -> Summary:
    """`progress` draws bars; None does if stderr is a terminal. Raises `LeanMcpError`."""
    began, out = time.perf_counter(), out.resolve()
    if out.is_relative_to(source.resolve()):
        raise LeanMcpError(f"The results cannot go to {out}, which would be read as input.")
    if ray:
        from lean_mcp.batch.cluster import judge_on_cluster
    hidden = None if progress is None else not progress
    cores = jobs or machine.cores()
    try:
        with claimed(out, settings.cache_dir), closing(RowStore()) as store:
            async with Workspace.open(settings_for(settings, cores), show=_say) as ws:
                await _read(ws, source, store, hidden)
                found = await environment.environment(ws, store.modules())
                output = Output(out, store, environment.digest(found), found)
                if copy := output.resume():
                    _say(f"Judging again what another version judged. Its results are in {copy}.")
                resumed = store.finished
                with _recording(output, hidden) as done:
                    if ray:
                        await judge_on_cluster(ray, ws, settings, found, store, done)
                    else:
                        await _judge_here(ws, cores, settings.timeout, store, done)
            output.rewrite()
            return Summary.of(store, ks, resumed, time.perf_counter() - began)
    except* (OSError, sqlite3.Error, LeanMcpError) as errors:
        error: BaseException = errors
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    raise error if isinstance(error, LeanMcpError) else LeanMcpError(f"The batch stopped: {error}")


async def _judge_here(
    ws: Workspace, lanes: int, timeout: float, store: RowStore, done: Done
) -> None:
    groups = ([(entry, entry.row) for entry in group] for group in store.groups())
    await Runner(ws, lanes).judge_groups(
        groups, timeout, lambda entry, result: done(entry.number, entry.id, result)
    )


@contextmanager
def _recording(output: Output, hidden: bool | None) -> Iterator[Done]:
    """What takes each result. The rows that could not be read get theirs first."""
    store, said = output.store, set[str]()
    with tqdm(total=store.count, initial=store.finished, unit="row", disable=hidden) as bar:

        def done(number: int, id: str, result: Result) -> None:
            output.add(number, id, result)
            bar.update()
            why = result.reasons[0].message if result.compiles is None else None
            if why and why not in said and len(said) < _BAD_ROWS_SHOWN:
                said.add(why)
                _say(f"{result.verdict} {id or f'row {number}'}: {why}")

        for number, id, why in store.bad():
            done(number, id, Result.unread(why, fault=number in store.faults))
        yield done


def _say(text: str) -> None:
    tqdm.write(f"lean-mcp: {text}", sys.stderr)


async def _read(ws: Workspace, source: Path, store: RowStore, hidden: bool | None) -> None:
    with tqdm(desc="reading", unit="row", disable=hidden, leave=False) as bar:
        async for task in sets.read(ws, source):
            bar.update()
            if isinstance(task, sets.BadRow):
                store.add_bad(task.id or "", str(task), fault=task.fault)
            elif (row := row_of(task)) is None:
                store.add_bad(task.id, f"{task.path}:{task.line}: there is no attempt (`code`)")
            else:
                statement, engine = store.add(task.id, row), ws.engine
                await engine.prepare(ExportText)  # A failure of the set-up is no row's.
                with suppress(LeanMcpError):  # Judging will say why.
                    if statement:
                        text = await with_library(ws, ws.accept(task.statement))
                        store.set_header(statement, await engine.header(text))
                    if "import" in row.code:  # An attempt may rest on a module of its own choice.
                        store.set_attempt_header(await engine.header(ws.accept(row.code)))
    if not store.count:
        raise LeanMcpError(f"{source} has no rows.")
