"""The one way into a workspace, for tool calls, shell commands and HTTP requests.

Each becomes a job (`jobs.py`), or is refused before it has done anything if it is past the limits.

No tool call keeps a client waiting until it gives up. One that is still working after
`reply_within` answers RUNNING and goes on. The same call by the same agent then picks it up, and
`lean_compile` picks up the edits of its file.
"""

import math
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager

import anyio

from lean_mcp.api.lazy_workspace import LazyWorkspace
from lean_mcp.engine.activity import KEPT_SECONDS
from lean_mcp.errors import LeanMcpError
from lean_mcp.server.jobs import Job
from lean_mcp.server.operation import Operation
from lean_mcp.server.replies.fitting import with_notes
from lean_mcp.server.reply import Reply
from lean_mcp.server.stats import Stats
from lean_mcp.server.tools.tool import AnyTool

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
        self.settings = workspace.settings
        self.stats = stats
        self._rate = rate
        self._rate_used_until = 0.0
        self._jobs: list[Job] = []
        """Those whose outcome has not been handed over, the oldest first."""
        self._changes: Counter[str] = Counter()

    async def answer(
        self, tool: AnyTool, given: Mapping[str, object], agent: Hashable, notify: Notify
    ) -> Reply:
        """The reply to a tool call, which may be RUNNING."""
        with self.stats.timed(tool.name) as call:
            try:
                operation = tool.operation(given)
            except LeanMcpError as error:
                reply = Reply("error", str(error))
            else:
                reply = await self._start_or_resume(operation, agent, notify)
            call.outcome = reply.status
        return reply

    async def run(
        self, receive: Callable[[], Awaitable[Operation]], agent: Hashable, within: float = math.inf
    ) -> Reply:
        """The reply for a caller who asks only once. Its work stops if this is cancelled.

        `receive` reads the request. That counts towards the limits too, as an upload can be large.
        """
        if refusal := self._refusal(agent):
            return refusal
        self.stats.running[agent] += 1
        try:
            operation = await receive()
        finally:
            self.stats.running -= Counter([agent])
        self._expire()
        reply = await self._wait(self._start(operation, agent), anyio.current_time(), within)
        assert reply is not None
        return reply

    def abandon(self) -> None:
        """Stops the work of every call that has answered RUNNING."""
        for job in [job for job in self._jobs if not job.waiting]:
            self._drop(job)

    def _refusal(self, agent: Hashable) -> Reply | None:
        """None admits one call."""
        running, limit = self.stats.running, self.settings.max_queue
        now = anyio.current_time()
        # Each call uses up 1/rate of a second, and a second's worth may come at once.
        used_until = max(self._rate_used_until, now) + 1 / self._rate
        if running[agent] >= limit // 4 or running.total() >= limit:
            why, wait = "Too many calls are unfinished (the max_queue setting)", 1.0
        elif (wait := used_until - now - max(1, 1 / self._rate)) > 1e-9:
            why = f"More than {self._rate:g} calls a second (the max_rate setting)"
        else:
            self._rate_used_until = used_until
            return None
        return Reply("refused", f"{why}. Nothing was done. Retry in {math.ceil(wait)} s.")

    def _start(self, operation: Operation, agent: Hashable) -> Job:
        self._jobs.append(job := Job(self._workspace, self.stats, self._changes, operation, agent))
        return job

    async def _start_or_resume(
        self, operation: Operation, agent: Hashable, notify: Notify
    ) -> Reply:
        started, within = anyio.current_time(), self.settings.reply_within
        self._expire()
        path = operation.effects.finishes_edits_of
        edits = [] if path is None else self._edits(path, agent)
        unwritten = [edit for edit in edits if not edit.written and not edit.overtaken]
        for edit in unwritten:
            try:
                if reply := await self._wait(edit, started, within, notify, until_written=True):
                    return reply
            finally:
                for other in unwritten:
                    other.note_file()
        if (job := self._resume(operation, agent)) is None:
            if refusal := self._refusal(agent):
                return refusal
            job = self._start(operation, agent)
        reply = await self._wait(job, started, within, notify)
        assert reply is not None
        if job in self._jobs:
            return reply
        # The agent knows the state of the file, so the same edit once more is a new edit.
        for edit in (told := [e for e in edits if e.agent == agent and not e.waiting]):
            self._drop(edit)
        return reply if all(edit.written for edit in told) else with_notes(reply, _OVERTAKEN)

    async def _wait(
        self,
        job: Job,
        started: float,
        within: float,
        notify: Notify | None = None,
        *,
        until_written: bool = False,
    ) -> Reply | None:
        """The outcome, or RUNNING. With `until_written`, None as soon as an edit is written."""

        def enough() -> bool:
            return until_written and bool(job.written)

        deadline, late = started + within, False
        with self._attending(job):
            while not enough():
                if reply := await job.collect():
                    if job.waiting == 1:
                        self._drop(job)
                    return reply
                if late:
                    job.note_file()
                    return job.running()
                with anyio.CancelScope(deadline=deadline):
                    with anyio.move_on_after(_PROGRESS_SECONDS) as quiet:
                        await job.activity.until(lambda: job.done or enough())
                    if quiet.cancelled_caught and notify:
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

    def _resume(self, operation: Operation, agent: Hashable) -> Job | None:
        """The job that this call repeats. Only an edit joins one that a request is waiting for."""
        for job in sorted(self._jobs, key=lambda job: job.agent != agent):
            ours = _client(job.agent) == _client(agent)
            if ours and (job.edit or not job.waiting) and job.repeated_by(operation):
                if not job.undone:
                    return job
                self._drop(job)
        return None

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
