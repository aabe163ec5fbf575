"""One tool call, from its first request until its caller has the outcome.

A result is handed over only if what the call read is still the same. Otherwise the call runs
again. If that would repeat a change, only its report is made again.
"""

import logging
import os
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import anyio

from lean_mcp.api.compile import compile_file, partial, unfinished
from lean_mcp.api.lazy_workspace import LazyWorkspace
from lean_mcp.api.workspace import Conflict, Workspace, on_disk
from lean_mcp.engine.activity import ACTIVITY, Activity, Write
from lean_mcp.errors import LeanMcpError, Unfinished
from lean_mcp.project.root import find_root
from lean_mcp.server.replies.fitting import MAX_BYTES, clip, size
from lean_mcp.server.replies.report_text import report_text
from lean_mcp.server.stats import Stats
from lean_mcp.server.tools.lean_edit import EditArguments
from lean_mcp.server.tools.tool import Arguments, Tool
from lean_mcp.system.stamps import signature

_BUILD_INPUTS = (".lean", "lakefile.toml", "lake-manifest.json", "lean-toolchain")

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

    def noting(self, *notes: str) -> "Reply":
        """With these lines at its end, where clipping spares them."""
        if not notes:
            return self
        foot = "".join(f"\n{note}" for note in notes)
        return replace(self, text=clip(self.text, MAX_BYTES + 300 - size(foot)) + foot)


class Job:
    def __init__(
        self,
        ws: LazyWorkspace,
        stats: Stats,
        changes: Counter[str],
        tool: Tool[Any],
        arguments: Arguments,
        agent: Hashable,
    ) -> None:
        """Starts the work. `changes` counts the calls that have changed each problem."""
        self.tool, self.arguments, self.agent = tool, arguments, agent
        self.edit = arguments if isinstance(arguments, EditArguments) else None
        self.written: dict[Path, Write] = {}
        self.waiting = 0
        """How many requests are waiting for it."""
        self.last_seen = anyio.current_time()
        self._ws, self._stats, self._changes = ws, stats, changes
        given = {name: value for name, value in arguments if value is not None}
        self._problem = given.get("name" if tool.name == "lean_problem" else "problem")
        self._stores = tool.name == "lean_submit" or bool(
            not tool.read_only and given.keys() & {"code", "action", "add", "replace"}
        )
        self._locks = tool.name == "lean_problem" and bool(given.keys() & {"statement", "path"})
        self.once = self.edit is not None or (
            tool.name == "lean_plan"
            and ("code" in given or given.get("action") in ("prune", "claim", "release"))
        )
        """Running it a second time would make its change a second time."""
        self._stored: Reply | None = None
        """What it answered when it last changed a problem."""
        self._noted: object = None
        self._start()

    def attend(self, change: int) -> None:
        """Counts a request that comes to wait for it, or leaves."""
        self.waiting += change
        self.last_seen = anyio.current_time()
        self.activity.detached = not self.waiting
        self.activity.announce()

    def edits(self, path: str) -> bool:
        """Whether it is an edit of this file."""
        return self.edit is not None and self._file(self.edit.path) == self._file(path)

    def note_file(self) -> None:
        """Remembers the text that an unwritten edit is waiting to change."""
        if self.edit and not self.written:
            self._noted = signature(str(self._file(self.edit.path)))

    @property
    def overtaken(self) -> bool:
        """Whether that text has changed, so that the edit may no longer be wanted."""
        return self.edit is not None and signature(str(self._file(self.edit.path))) != self._noted

    @property
    def changed(self) -> bool:
        """Whether it has made a change that must not be repeated."""
        return self.once and bool(self.written or self._stored)

    @property
    def undone(self) -> bool:
        """Whether later changes have taken back a written edit, so that sending it again is new."""
        if self.edit is None:
            return False
        # Replacing a proof twice does no harm.
        new = None if self.edit.declaration else b"".join((self.edit.new or "").encode().split())
        for path, write in self.written.items():
            now = on_disk(path) or b""
            gone = new is None or new not in b"".join(now.split())
            if now != write.after and (gone or now == write.before):
                return True
        return False

    def collect(self) -> Reply | None:
        """The outcome, if there is one that is true now. If it is out of date, the work resumes."""
        if self.done and self._reply and self._holds(self._reply):
            return self._reply.noting(*self._notes(self._reply))
        # A step of a plan is stored in parts, so it is not interrupted.
        interruptible = not self.once or self.edit or self._stored
        if self.done or (interruptible and not self.activity.current()):
            self.activity.scope.cancel()
            self._start()
        return None

    def status(self) -> str:
        watched = self.activity.following or self.activity
        return watched.status or self._ws.status or "Lean is working"

    def running(self) -> Reply:
        if not self.edit:
            advice = "The work goes on, and the same call picks it up."
        elif self.written:
            advice = "The edit is written. Its check goes on, and lean_compile picks it up."
        else:
            advice = "Nothing is written yet. Send the same call again to finish the edit."
        watched = self.activity.following or self.activity
        finished = watched.finished if watched.current() else []
        why = f"{clip(self.status(), 1000)}\n{advice}"
        return Reply(report_text(partial("RUNNING", why, finished)))

    def _file(self, path: str) -> Path:
        """Where a path leads. The project may not be open yet."""
        with suppress(LeanMcpError, OSError, ValueError):
            return Path(os.path.realpath(find_root(self._ws.settings) / path))
        return Path(os.devnull)

    def _start(self) -> None:
        self.activity = Activity(self.agent, detached=not self.waiting, written=self.written)
        self.done = False
        self._wrote_earlier = bool(self.written)
        self._reply: Reply | None = None
        """Stays None if the work is cancelled."""
        self._began = time.time_ns()
        self._unseen_since: int | None = None
        """If it finished with nobody waiting: how often its problem had changed by then."""
        self._stats.running[self.agent] += 1
        self._ws.tasks.start(self._work, self.activity)

    def _holds(self, reply: Reply) -> bool:
        if not self.activity.current():
            return False
        if self._unseen_since is None:
            return True
        # A receipt, or a note that was saved, does not describe the problem's state.
        lasting = self._stores and not self.once and not reply.is_error
        if self._problem and not lasting and self._changes[self._problem] != self._unseen_since:
            return False
        solved = self._problem and reply.outcome == "SOLVED"
        if reply.is_error or solved or self.activity.unknown_inputs:
            return not any(path not in self.written for path in self._changed_sources())
        return True

    def _changed_sources(self) -> Iterator[Path]:
        """The project's files that have changed since the work began."""
        with suppress(LeanMcpError):
            for folder, inner, names in os.walk(find_root(self._ws.settings)):
                inner[:] = [name for name in inner if not name.startswith(".")]
                for path in (Path(folder, name) for name in names if name.endswith(_BUILD_INPUTS)):
                    if (found := signature(str(path))) and self._began <= found[0] < time.time_ns():
                        yield path

    def _notes(self, reply: Reply) -> Iterator[str]:
        if self.written and (reply.is_error or (self._wrote_earlier and not self.edit)):
            yield f"Before that, this call wrote {', '.join(path.name for path in self.written)}."
        elif self.edit and any(on_disk(path) != w.after for path, w in self.written.items()):
            yield "The edit was written, and the file has changed since. This is its text now."
        if (earlier := self._stored) and earlier is not reply:
            if self.once:
                yield "This call was carried out before the latest changes, and not again. Then:"
                yield clip(earlier.text, 4000)
            else:
                yield f"Before the latest changes, it was stored as {earlier.outcome}."

    async def _work(self, activity: Activity) -> None:
        ACTIVITY.set(activity)
        reply: Reply | None = Reply("lean-mcp stopped during the call.", is_error=True)
        repeated = self.once and self._stored is not None
        try:
            with activity.scope:
                reply = await self._run()
            if activity.scope.cancelled_caught:
                reply = None
        finally:
            self._stats.running -= Counter([self.agent])
            if self._problem and (self._stores or self._locks) and not repeated:
                self._changes[self._problem] += 1
            if activity is self.activity:
                self.done, self._reply = True, reply
                self.last_seen = anyio.current_time() if reply else self.last_seen
                self._unseen_since = None if self.waiting else self._changes[self._problem or ""]
                failed = ("error", "REJECTED", "TIMEOUT", "FAIL")
                if reply and self._stores and reply.outcome not in failed:
                    self._stored = self._stored or reply
            activity.announce()

    async def _run(self) -> Reply:
        try:
            ws = await self._ws.get()
            while True:
                with suppress(Conflict):
                    return Reply(await self._text(ws))
        except Unfinished as cause:
            return Reply(report_text(unfinished(cause)))
        except LeanMcpError as error:
            return Reply(str(error), is_error=True)
        except Exception as error:  # One call's bug must not end the server.
            logger.exception("%s failed", self.tool.name)
            return Reply(f"lean-mcp has a bug, and nothing was checked: {error!r}", True)

    async def _text(self, ws: Workspace) -> str:
        if self.edit and self.written:
            report = await compile_file(ws, self.edit.path, timeout=self.edit.timeout)
            return report_text(report)
        if self.once and self._stored:
            return await self.tool.run(ws, self.tool.parse({"problem": self._problem}))
        return await self.tool.run(ws, self.arguments)
