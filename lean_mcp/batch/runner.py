"""The one runner for rows: of `lean-mcp batch`, a Ray node, the HTTP routes and the Python API.

A lane is one core's worth of work, since more rows at once would only make honest proofs run out
of time. Each lane has its own workers for submissions, so attempts that follow each other in a lane
share the elaboration of their common start. All lanes share the judges and the statements' workers.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from statistics import median
from typing import TypeVar

import anyio

from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.exporting import SUBMISSION_ROLE
from lean_mcp.problems.libraries import with_library
from lean_mcp.problems.rows import Result, Row, judge_row
from lean_mcp.sets.reading import FAULTS, from_row
from lean_mcp.sets.task import Task
from lean_mcp.settings import Settings

T = TypeVar("T")
R = TypeVar("R")

_LEAST_IMPORT_SECONDS = 300
_MEASURE_SECONDS = 1.0


def settings_for(settings: Settings, lanes: int) -> Settings:
    """For a workspace with this many lanes. Give each row the original `timeout`."""
    changes = {
        # A row must not fail because a worker was slow to load its imports.
        "timeout": max(settings.timeout, _LEAST_IMPORT_SECONDS),
        "max_workers": settings.max_workers or max(8, 3 * lanes),
        "max_judges": max(settings.max_judges, lanes),
    }
    return settings.model_copy(update=changes)


def row_of(task: Task) -> Row | None:
    """None if the task has no attempt."""
    if task.code is None:
        return None
    return Row(task.statement, task.code, task.targets, task.answers, task.context)


class Runner:
    def __init__(self, ws: Workspace, lanes: int) -> None:
        self._ws, self._lanes = ws, lanes
        self._turns = anyio.Semaphore(lanes)
        self._free = list(range(lanes))
        self._started: set[int] = set()
        self._crowded = False
        self._measured = 0.0

    async def each(self, work: Callable[[T, int], Awaitable[None]], items: Iterable[T]) -> None:
        """Gives `work` each item, with a lane that it has to itself. Callers take turns."""
        rest = iter(items)

        async def drain() -> None:
            for item in rest:
                async with self._turns:
                    lane = self._free.pop()
                    try:
                        await work(item, lane)
                    finally:
                        self._free.append(lane)

        async with anyio.create_task_group() as tasks:
            for _ in range(self._lanes):
                tasks.start_soon(drain)

    async def map(self, work: Callable[[T, int], Awaitable[R]], items: Iterable[T]) -> list[R]:
        """`each`, with the results in the order of the items."""
        results: dict[int, R] = {}

        async def keep(numbered: tuple[int, T], lane: int) -> None:
            results[numbered[0]] = await work(numbered[1], lane)

        await self.each(keep, enumerate(items))
        return [results[number] for number in range(len(results))]

    async def judge(self, row: Row, lane: int, timeout: float | None) -> Result:
        """Call it from `work`, with that lane."""
        role = f"submission {0 if self._short_of_memory() else lane}"
        SUBMISSION_ROLE.set(role)
        if lane not in self._started:
            self._started.add(lane)
            self._ws.tasks.start(self._warm, row, role)
        return await judge_row(self._ws, row, timeout=timeout)

    async def judge_all(
        self, rows: Iterable[Task | Mapping[str, object]], timeout: float | None = None
    ) -> list[Result]:
        """Reads and judges each. One that cannot be read affects no other."""

        async def one(given: Task | Mapping[str, object], lane: int) -> Result:
            try:
                task = given if isinstance(given, Task) else await from_row(self._ws, given)
            except LeanMcpError as error:
                return Result.unread(str(error), fault=isinstance(error, FAULTS))
            if row := row_of(task):
                return await self.judge(row, lane, timeout)
            return Result.unjudged("INVALID", "the row has no `code`, `proof` or `completion`")

        return await self.map(one, rows)

    def _short_of_memory(self) -> bool:
        """Then lanes share their workers. Otherwise each would evict another's for every row."""
        if anyio.current_time() - self._measured > _MEASURE_SECONDS:
            self._measured, pool = anyio.current_time(), self._ws.pool
            used = [w.memory for w in pool.workers() if w.state != "loading"] or [0]
            budget = pool.budget - sum(judge.memory for judge in pool.judges())
            self._crowded |= median(used) * (1.25 * self._lanes + 1) > budget
        return self._crowded

    async def _warm(self, row: Row, role: str) -> None:
        """Loads the code's imports while another worker loads the statement's."""
        if not row.context:
            code = await with_library(self._ws, self._ws.accept(row.code))
            await self._ws.engine.warm(code, role)


_SHARED: dict[Workspace, Runner] = {}


def shared_runner(ws: Workspace) -> Runner:
    """The one that all callers in a workspace use, with a lane for each core."""

    async def forget() -> None:
        del _SHARED[ws]

    if ws not in _SHARED:
        _SHARED[ws] = Runner(ws, ws.pool.cores)
        ws.tasks.on_close(forget)
    return _SHARED[ws]
