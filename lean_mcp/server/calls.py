"""Runs tool calls so that none keeps a client waiting until it gives up.

A call that is still working after `reply_within` answers RUNNING and goes on. The same call by the
same agent then picks it up, and `lean_compile` picks up the edits of its file.

A call past the limits is refused before it has done anything.
"""

import math
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import anyio

from lean_mcp.api.lazy_workspace import LazyWorkspace
from lean_mcp.engine.activity import KEPT_SECONDS
from lean_mcp.errors import LeanMcpError
from lean_mcp.server.jobs import Job, Reply
from lean_mcp.server.stats import Stats
from lean_mcp.server.tools.lean_compile import CompileArguments
from lean_mcp.server.tools.lean_edit import EditArguments
from lean_mcp.server.tools.tool import Arguments, Tool

__all__ = ["Calls", "Notify", "Reply"]

Notify = Callable[[float, str], Awaitable[None]]

_PROGRESS_SECONDS = 2.0
_KEPT_RESULTS = 256
_OVERTAKEN = (
    "Not written: your edit that answered RUNNING, since the file has changed after it was sent. "
    "Send it again if you still want it."
)


def _client(agent: Hashable) -> Hashable:
    """An HTTP client with no session is an address, whose port changes with each connection."""
    return agent[0] if isinstance(agent, tuple) else agent


class Calls:
    def __init__(self, workspace: LazyWorkspace, stats: Stats, rate: float = math.inf) -> None:
        self._workspace = workspace
        self._stats = stats
        self._rate = rate
        self._booked = 0.0
        self._jobs: list[Job] = []
        """Those whose outcome has not been handed over, the oldest first."""
        self._changes: Counter[str] = Counter()

    async def answer(
        self, tool: Tool[Any], given: dict[str, Any], agent: Hashable, notify: Notify
    ) -> Reply:
        started, outcome = anyio.current_time(), "cancelled"
        try:
            reply = await self._answer(tool, given, agent, notify)
            outcome = reply.outcome
            return reply
        finally:
            self._stats.record(tool.name, outcome, anyio.current_time() - started)

    def refusal(self, agent: Hashable) -> Reply | None:
        """None admits one call."""
        running, limit = self._stats.running, self._workspace.settings.max_queue
        now = anyio.current_time()
        # Each call uses up 1/rate of a second, and a second's worth may come at once.
        booked = max(self._booked, now) + 1 / self._rate
        if running[agent] >= limit // 4 or running.total() >= limit:
            why, wait = "Too many calls are unfinished (the max_queue setting)", 1.0
        elif (wait := booked - now - max(1, 1 / self._rate)) > 1e-9:
            why = f"More than {self._rate:g} calls a second (the max_rate setting)"
        else:
            self._booked = booked
            return None
        return Reply(f"{why}. Nothing was done. Retry in {math.ceil(wait)} s.", True, refused=True)

    def abandon(self) -> None:
        """Stops the work of every call that has answered RUNNING."""
        for job in [job for job in self._jobs if not job.waiting]:
            self._drop(job)

    async def _answer(
        self, tool: Tool[Any], given: dict[str, Any], agent: Hashable, notify: Notify
    ) -> Reply:
        try:
            arguments = tool.parse(given)
        except LeanMcpError as error:
            return Reply(str(error), is_error=True)
        started = anyio.current_time()
        self._expire()
        edits = (
            self._edits(arguments.path, agent) if isinstance(arguments, CompileArguments) else []
        )
        unwritten = [edit for edit in edits if not edit.written and not edit.overtaken]
        for edit in unwritten:
            try:
                if reply := await self._wait(edit, started, notify, until_written=True):
                    return reply
            finally:
                for other in unwritten:
                    other.note_file()
        if (job := self._resume(tool, arguments, agent)) is None:
            if refusal := self.refusal(agent):
                return refusal
            job = Job(self._workspace, self._stats, self._changes, tool, arguments, agent)
            self._jobs.append(job)
        reply = await self._wait(job, started, notify)
        assert reply is not None
        if job in self._jobs:
            return reply
        # The agent knows the state of the file, so the same edit once more is a new edit.
        for edit in (told := [e for e in edits if e.agent == agent and not e.waiting]):
            self._drop(edit)
        return reply if all(edit.written for edit in told) else reply.noting(_OVERTAKEN)

    async def _wait(
        self, job: Job, started: float, notify: Notify, *, until_written: bool = False
    ) -> Reply | None:
        """The outcome, or RUNNING. With `until_written`, None as soon as an edit is written."""

        def enough() -> bool:
            return until_written and bool(job.written)

        deadline, late = started + self._workspace.settings.reply_within, False
        with self._attending(job):
            while not enough():
                if reply := job.collect():
                    if job.waiting == 1:
                        self._drop(job)
                    return reply
                if late:
                    job.note_file()
                    return job.running()
                with anyio.CancelScope(deadline=deadline):
                    with anyio.move_on_after(_PROGRESS_SECONDS) as quiet:
                        await job.activity.until(lambda: job.done or enough())
                    if quiet.cancelled_caught:
                        await notify(anyio.current_time() - started, job.status())
                late = anyio.current_time() >= deadline
        return None

    @contextmanager
    def _attending(self, job: Job) -> Iterator[None]:
        job.attend(+1)
        try:
            yield
        except anyio.get_cancelled_exc_class():
            if job.waiting == 1:
                job.activity.scope.cancel()
                # A client that has timed out sends the call again, which must not repeat a change.
                if not job.changed:
                    self._drop(job)
            raise
        finally:
            job.attend(-1)

    def _resume(self, tool: Tool[Any], arguments: Arguments, agent: Hashable) -> Job | None:
        """The job that this call repeats. Only an edit joins one that a request is waiting for."""
        for job in sorted(self._jobs, key=lambda job: job.agent != agent):
            ours = job.tool is tool and _client(job.agent) == _client(agent)
            if ours and (job.edit or not job.waiting) and self._repeats(job, arguments):
                if not job.undone:
                    return job
                self._drop(job)
        return None

    def _repeats(self, job: Job, arguments: Arguments) -> bool:
        if not job.once:
            return job.arguments == arguments
        free = {"timeout", "path"}
        if job.arguments.model_dump(exclude=free) != arguments.model_dump(exclude=free):
            return False
        return not isinstance(arguments, EditArguments) or job.edits(arguments.path)

    def _edits(self, path: str, agent: Hashable) -> list[Job]:
        """The agent's edits of a file that no request is waiting for."""
        left = (job for job in self._jobs if _client(job.agent) == _client(agent))
        return [job for job in left if not job.waiting and job.edits(path)]

    def _expire(self) -> None:
        finished = [job for job in self._jobs if job.done and not job.waiting]
        finished.sort(key=lambda job: -job.last_seen)
        for newer, job in enumerate(finished):
            if newer >= _KEPT_RESULTS or anyio.current_time() - job.last_seen >= KEPT_SECONDS:
                self._drop(job)

    def _drop(self, job: Job) -> None:
        job.activity.scope.cancel()
        if job in self._jobs:
            self._jobs.remove(job)
