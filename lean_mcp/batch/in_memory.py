"""Judges rows that are already in memory, for the verdict route, the Python API and rewards."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import TypeVar

import anyio

from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.exporting import SUBMISSION_ROLE
from lean_mcp.problems.rows import Result, Row, judge_row
from lean_mcp.sets.reading import from_row
from lean_mcp.sets.task import Task

T = TypeVar("T")
R = TypeVar("R")


async def on_all_cores(
    ws: Workspace, work: Callable[[T, int], Awaitable[R]], items: Iterable[T]
) -> list[R]:
    """The results in order. Callers in one workspace take turns, item by item.

    `work` also gets a number that no other running item has, under which to keep its text.
    """
    numbered = enumerate(items)
    results: dict[int, R] = {}

    async def lane() -> None:
        for number, item in numbered:
            async with ws.cores.one() as core:
                results[number] = await work(item, core)

    async with anyio.create_task_group() as lanes:
        for _ in range(ws.pool.cores):
            lanes.start_soon(lane)
    return [results[number] for number in range(len(results))]


async def judge_all(
    ws: Workspace, rows: Iterable[Task | Mapping[str, object]], timeout: float | None = None
) -> list[Result]:
    """A bad row is `INVALID`, and affects no other."""

    async def judge(row: Task | Mapping[str, object], core: int) -> Result:
        SUBMISSION_ROLE.set(f"submission {core}")
        try:
            task = row if isinstance(row, Task) else await from_row(ws, row)
        except LeanMcpError as error:
            return Result.unjudged("INVALID", str(error))
        if task.code is None:
            return Result.unjudged("INVALID", "the row has no `code`, `proof` or `completion`")
        attempt = Row(task.statement, task.code, task.targets, task.answers, task.context)
        return await judge_row(ws, attempt, timeout=timeout)

    return await on_all_cores(ws, judge, rows)
