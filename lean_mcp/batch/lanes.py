"""Judging on one machine. A lane is one core's worth of work: it judges one row at a time.

Each lane has its own workers for submissions, so attempts that follow each other in a lane share
the elaboration of their common start. All lanes share the judges and the workers for statements.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

import anyio

from lean_mcp.api import locking
from lean_mcp.api.rows import Result, Row, judge_row
from lean_mcp.api.workspace import Workspace
from lean_mcp.batch.spool import Entry
from lean_mcp.engine.report import Stopped
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.settings import Settings

Done = Callable[[int, str, Result], None]
"""Takes a row's number, id and result."""

_LEAST_IMPORT_SECONDS = 300


def settings_for(settings: Settings, lanes: int) -> Settings:
    """For a workspace with this many lanes. Give each row the original `timeout`."""
    changes = {
        # A row must not fail because a worker was slow to load its imports.
        "timeout": max(settings.timeout, _LEAST_IMPORT_SECONDS),
        "max_workers": settings.max_workers or max(8, 3 * lanes),
        "max_judges": max(settings.max_judges, lanes),
    }
    return settings.model_copy(update=changes)


class Lane:
    def __init__(self, ws: Workspace, number: int, timeout: float) -> None:
        self._ws, self._number, self._timeout = ws, number, timeout
        self._cold = True

    async def judge(self, row: Row) -> Result:
        locking.SUBMISSION_ROLE.set(f"submission {self._number}")
        if self._cold:
            self._cold = False
            self._ws.tasks.start_soon(self._warm, row)
        return await judge_row(self._ws, row, timeout=self._timeout)

    async def _warm(self, row: Row) -> None:
        """Loads the code's imports while another worker loads the statement's."""
        with suppress(LeanMcpError, ImportsFailed, Stopped, OSError):
            if not row.context:
                code = await locking.with_library(self._ws, self._ws.accept(row.code))
                await (await self._ws.engine()).warm(code, locking.SUBMISSION_ROLE.get())


async def judge_here(
    ws: Workspace, chunks: Iterator[list[Entry]], lanes: int, timeout: float, done: Done
) -> None:
    async def work(lane: Lane) -> None:
        for chunk in chunks:
            for entry in chunk:
                done(entry.number, entry.id, await lane.judge(entry.row))

    async with anyio.create_task_group() as tasks:
        for number in range(lanes):
            tasks.start_soon(work, Lane(ws, number, timeout))
