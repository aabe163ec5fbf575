"""Runs tool calls so that none keeps a client waiting until it gives up.

A call that is still working after `reply_within` answers RUNNING and goes on. The same call then
picks up its result, unless a file or import that it used has changed since.

A call past the limits is refused before it has done anything.
"""

import logging
import math
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import anyio

from lean_mcp.api.compile import partial, unfinished
from lean_mcp.api.workspace import Conflict, Workspace
from lean_mcp.engine.activity import ACTIVITY, Activity
from lean_mcp.engine.report import Stopped
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.server.reports import report_text
from lean_mcp.server.stats import Stats
from lean_mcp.server.tool import Arguments, Tool

Notify = Callable[[float, str], Awaitable[None]]

_PROGRESS_SECONDS = 2.0
_KEPT_CALLS = 64

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reply:
    text: str
    is_error: bool = False
    refused: bool = False

    @property
    def outcome(self) -> str:
        if self.is_error:
            return "refused" if self.refused else "error"
        return self.text[:20].split(maxsplit=1)[0]


@dataclass
class _Job:
    activity: Activity
    done: anyio.Event = field(default_factory=anyio.Event)
    reply: Reply | None = None
    """Stays None if the job is cancelled."""


class Calls:
    def __init__(self, workspace: Workspace, stats: Stats, rate: float = math.inf) -> None:
        self._workspace = workspace
        self._stats = stats
        self._rate = rate
        self._booked = 0.0
        self._detached: dict[tuple[str, str], _Job] = {}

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

    async def _answer(
        self, tool: Tool[Any], given: dict[str, Any], agent: Hashable, notify: Notify
    ) -> Reply:
        try:
            arguments = tool.parse(given)
        except LeanMcpError as error:
            return Reply(str(error), is_error=True)
        key = (tool.name, repr(arguments))
        if (job := await self._resume(key)) is None:
            if refusal := self.refusal(agent):
                return refusal
            job = _Job(Activity(agent))
            self._stats.running[agent] += 1
            self._workspace.tasks.start_soon(self._work, job, tool, arguments)
        try:
            await self._wait(job, notify)
        except anyio.get_cancelled_exc_class():
            job.activity.scope.cancel()
            raise
        if job.done.is_set():
            return job.reply or Reply("The call was overtaken by an edit. Call again.", True)
        job.activity.detached = True
        self._detached[key] = job
        while len(self._detached) > _KEPT_CALLS:
            self._detached.pop(next(iter(self._detached))).activity.scope.cancel()
        again = "lean_compile" if tool.name == "lean_edit" else "the same call"
        finished = (job.activity.following or job.activity).finished
        why = f"{self._status(job)}\nThe work goes on, and {again} picks it up."
        return Reply(report_text(partial("RUNNING", why, finished)))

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

    async def _resume(self, key: tuple[str, str]) -> _Job | None:
        if (job := self._detached.pop(key, None)) is None:
            return None
        with suppress(LeanMcpError):
            if await job.activity.current() and not job.activity.scope.cancel_called:
                job.activity.detached = False
                return job
        job.activity.scope.cancel()
        return None

    async def _wait(self, job: _Job, notify: Notify) -> None:
        started = anyio.current_time()
        with anyio.move_on_after(self._workspace.settings.reply_within):
            while True:
                with anyio.move_on_after(_PROGRESS_SECONDS):
                    return await job.done.wait()
                await notify(anyio.current_time() - started, self._status(job))

    def _status(self, job: _Job) -> str:
        watched = job.activity.following or job.activity
        return watched.status or self._workspace.status or "Lean is working"

    async def _work(self, job: _Job, tool: Tool[Any], arguments: Arguments) -> None:
        ACTIVITY.set(job.activity)
        try:
            with job.activity.scope:
                await self._workspace.refresh()
                while job.reply is None:
                    with suppress(Conflict):
                        job.reply = Reply(await tool.run(self._workspace, arguments))
        except (ImportsFailed, Stopped) as cause:
            job.reply = Reply(report_text(unfinished(cause)))
        except LeanMcpError as error:
            job.reply = Reply(str(error), is_error=True)
        except Exception as error:  # One call's bug must not end the server.
            logger.exception("%s failed", tool.name)
            job.reply = Reply(f"lean-mcp has a bug, and nothing was checked: {error!r}", True)
        finally:
            self._stats.running -= Counter([job.activity.agent])
            job.done.set()
