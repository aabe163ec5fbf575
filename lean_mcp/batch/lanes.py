"""Judging on one machine. A lane is one core's worth of work: it judges one row at a time.

Each lane has its own workers for submissions, so attempts that follow each other in a lane share
the elaboration of their common start. All lanes share the judges and the workers for statements.
"""

from collections.abc import Callable, Iterator
from statistics import median

import anyio

from lean_mcp.api.workspace import Workspace
from lean_mcp.batch.row_store import StoredRow
from lean_mcp.problems.exporting import SUBMISSION_ROLE
from lean_mcp.problems.libraries import with_library
from lean_mcp.problems.rows import Result, Row, judge_row
from lean_mcp.settings import Settings

Done = Callable[[int, str, Result], None]
"""Takes a row's number, id and result."""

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


class Lanes:
    def __init__(self, ws: Workspace, count: int, timeout: float) -> None:
        self._ws, self._count, self._timeout = ws, count, timeout
        self._started: set[int] = set()
        self._crowded = False
        self._measured = 0.0

    async def judge(self, lane: int, row: Row) -> Result:
        SUBMISSION_ROLE.set(f"submission {0 if self._short_of_memory() else lane}")
        if lane not in self._started:
            self._started.add(lane)
            self._ws.tasks.start(self._warm, row)
        return await judge_row(self._ws, row, timeout=self._timeout)

    async def work(self, chunks: Iterator[list[StoredRow]], done: Done) -> None:
        async def drain(lane: int) -> None:
            for chunk in chunks:
                for entry in chunk:
                    done(entry.number, entry.id, await self.judge(lane, entry.row))

        async with anyio.create_task_group() as tasks:
            for lane in range(self._count):
                tasks.start_soon(drain, lane)

    def _short_of_memory(self) -> bool:
        """Then lanes share their workers. Otherwise each would evict another's for every row."""
        if anyio.current_time() - self._measured > _MEASURE_SECONDS:
            self._measured = anyio.current_time()
            used = [w.memory for w in self._ws.pool.workers() if w.state != "loading"] or [0]
            self._crowded |= median(used) * (1.25 * self._count + 1) > self._ws.pool.budget
        return self._crowded

    async def _warm(self, row: Row) -> None:
        """Loads the code's imports while another worker loads the statement's."""
        if not row.context:
            code = await with_library(self._ws, self._ws.accept(row.code))
            await self._ws.engine.warm(code, SUBMISSION_ROLE.get())
