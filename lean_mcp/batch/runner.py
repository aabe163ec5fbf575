"""The one runner for rows: of `lean-mcp batch`, a Ray node, the HTTP routes and the Python API.

A lane is one core's worth of work, since more rows at once would only make honest proofs run out
of time. Each lane has its own workers for submissions, so attempts that follow each other in a lane
share the elaboration of their common start. All lanes share the judges and the statements' workers.
"""

from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import mean, median
from typing import Generic, TypeVar

import anyio

from lean_mcp.api.workspace import Workspace
from lean_mcp.batch.comments import Uncommented, uncommented
from lean_mcp.batch.ordering import likely_cost, slow_first
from lean_mcp.engine.source import normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.exporting import SUBMISSION_ROLE
from lean_mcp.problems.libraries import with_library
from lean_mcp.problems.rows import Result, Row, judge_row
from lean_mcp.project.header import Header
from lean_mcp.sets.reading import FAULTS, from_row
from lean_mcp.sets.task import Task
from lean_mcp.settings import Settings

T = TypeVar("T")
R = TypeVar("R")

_LEAST_IMPORT_SECONDS = 300
_MEASURE_SECONDS = 1.0
_LONGEST_UNCOMMENTED = 200_000
"""A longer text is judged as it is, and so against the limit on size."""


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


@dataclass
class _Attempt(Generic[T]):
    row: Row
    copies: list[tuple[T, Uncommented]]
    """The rows that it stands for."""
    invalid: list[Result]
    """Shared by its group. It gets the result once their statement is found to be invalid."""


class Runner:
    def __init__(self, ws: Workspace, lanes: int) -> None:
        self._ws, self._lanes = ws, lanes
        self._turns = anyio.Semaphore(lanes)
        self._free = list(range(lanes))
        self._started: set[int] = set()
        self._crowded = False
        self._measured = 0.0

    async def each(
        self,
        work: Callable[[T, int], Awaitable[None]],
        groups: Iterable[Iterable[T]],
        width: int | None = None,
    ) -> None:
        """Gives `work` each item, with a lane that it has to itself. Callers take turns.

        A group's items follow each other in one lane. Once no group is left, a lane that is idle
        takes over half of the longest queue. `width` limits the lanes that are used at once.
        """
        rest = iter(groups)
        queues = [deque[T]() for _ in range(width or self._lanes)]

        def refilled(queue: deque[T]) -> bool:
            while not queue and (group := next(rest, None)) is not None:
                queue.extend(group)
            if not queue:  # The slow items are at the front, and should start at once.
                longest = max(queues, key=len)
                queue.extend(longest.popleft() for _ in range(-(-len(longest) // 2)))
            return bool(queue)

        async def drain(queue: deque[T]) -> None:
            lane = -1
            while refilled(queue):
                item = queue.popleft()
                async with self._turns:
                    lane = lane if lane in self._free else self._free[-1]
                    self._free.remove(lane)
                    try:
                        await work(item, lane)
                    finally:
                        self._free.append(lane)

        async with anyio.create_task_group() as tasks:
            for queue in queues:
                tasks.start_soon(drain, queue)

    async def map(self, work: Callable[[T, int], Awaitable[R]], items: Iterable[T]) -> list[R]:
        """`each`, with the results in the order of the items."""
        results: dict[int, R] = {}

        async def keep(numbered: tuple[int, T], lane: int) -> None:
            results[numbered[0]] = await work(numbered[1], lane)

        await self.each(keep, ([numbered] for numbered in enumerate(items)))
        return [results[number] for number in range(len(results))]

    async def judge_groups(
        self,
        groups: Iterable[Iterable[tuple[T, Row]]],
        timeout: float | None,
        done: Callable[[T, Result], None],
        width: int | None = None,
    ) -> None:
        """Gives `done` each row's tag and result. A group's rows must have the same `problem`.

        Equal attempts in a group are judged once.
        """
        exact = await self._comments_matter()

        def arranged(group: Iterable[tuple[T, Row]]) -> list[_Attempt[T]]:
            attempts: dict[str, _Attempt[T]] = {}
            invalid: list[Result] = []
            for tag, row in group:
                as_it_is = exact or row.context or len(row.code) > _LONGEST_UNCOMMENTED
                code = Uncommented(row.code) if as_it_is else uncommented(normalise(row.code))
                new = _Attempt[T](replace(row, code=code.text), [], invalid)
                attempts.setdefault(code.text, new).copies.append((tag, code))
            return slow_first(attempts.values(), lambda attempt: attempt.row.code)

        async def one(attempt: _Attempt[T], lane: int) -> None:
            known = attempt.invalid
            result = known[0] if known else await self.judge(attempt.row, lane, timeout)
            if result.verdict == "INVALID":
                known[:] = [replace(result, seconds=0.0)]
            for tag, code in attempt.copies:
                done(tag, code.located(result))
                result = replace(result, seconds=0.0)

        await self.each(one, map(arranged, groups), width)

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
        results: dict[int, Result] = {}
        groups: dict[bytes, list[tuple[int, Row]]] = defaultdict(list)
        for number, read in enumerate(await self.map(self._read, rows)):
            if isinstance(read, Row):
                groups[read.problem].append((number, read))
            else:
                results[number] = read
        ordered = sorted(groups.values(), key=lambda g: -mean(likely_cost(r.code) for _, r in g))
        await self.judge_groups(ordered, timeout, results.__setitem__)
        return [results[number] for number in range(len(results))]

    async def _read(self, given: Task | Mapping[str, object], _lane: int) -> Row | Result:
        try:
            task = given if isinstance(given, Task) else await from_row(self._ws, given)
        except LeanMcpError as error:
            return Result.unread(str(error), fault=isinstance(error, FAULTS))
        why = "the row has no `code`, `proof` or `completion`"
        return row_of(task) or Result.unjudged("INVALID", why)

    async def _comments_matter(self) -> bool:
        """Under `warningAsError`, a linter could fail an attempt for its comments."""
        ws = self._ws
        with suppress(LeanMcpError):
            setup = await ws.project.setup(Header(False, ()), None, ws.progress)
            strict = any(name.endswith("warningAsError") for name in setup.options)
            return strict or ws.settings.all_reasons
        return True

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
            await self._ws.engine.warm(code, role, native=self._ws.settings.native_tactics)


_SHARED: dict[Workspace, Runner] = {}


def shared_runner(ws: Workspace) -> Runner:
    """The one that all callers in a workspace use, with a lane for each core."""

    async def forget() -> None:
        del _SHARED[ws]

    if ws not in _SHARED:
        _SHARED[ws] = Runner(ws, ws.pool.cores)
        ws.tasks.on_close(forget)
    return _SHARED[ws]
