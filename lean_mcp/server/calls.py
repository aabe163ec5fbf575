"""Runs tool calls so that none keeps a client waiting until it gives up.

A call that is still working after `reply_within` answers RUNNING and goes on. The same call then
picks up its result, unless a file or import that it used has changed since.
"""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import anyio

from lean_mcp.api.compile import partial, unfinished
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import ACTIVITY, Activity
from lean_mcp.engine.report import Stopped
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.server.reports import report_text
from lean_mcp.server.tool import Arguments, Tool

Notify = Callable[[float, str], Awaitable[None]]

_PROGRESS_SECONDS = 2.0
_KEPT_CALLS = 64

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reply:
    text: str
    is_error: bool = False


@dataclass
class _Job:
    activity: Activity = field(default_factory=Activity)
    done: anyio.Event = field(default_factory=anyio.Event)
    reply: Reply | None = None
    """Stays None if the job is cancelled."""


class Calls:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._detached: dict[tuple[str, str], _Job] = {}

    async def answer(self, tool: Tool[Any], given: dict[str, Any], notify: Notify) -> Reply:
        try:
            arguments = tool.parse(given)
        except LeanMcpError as error:
            return Reply(str(error), is_error=True)
        key = (tool.name, repr(arguments))
        if (job := await self._resume(key)) is None:
            job = _Job()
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
                job.reply = Reply(await tool.run(self._workspace, arguments))
        except (ImportsFailed, Stopped) as cause:
            job.reply = Reply(report_text(unfinished(cause)))
        except LeanMcpError as error:
            job.reply = Reply(str(error), is_error=True)
        except Exception as error:  # One call's bug must not end the server.
            logger.exception("%s failed", tool.name)
            job.reply = Reply(f"lean-mcp has a bug, and nothing was checked: {error!r}", True)
        finally:
            job.done.set()
