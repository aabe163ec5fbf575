"""One operation, from its first request until its caller has the reply.

A reply is handed over only if what the operation read is still the same. Otherwise it runs again.
If that would repeat a change, only its report is made again.
"""

import logging
import os
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from pathlib import Path

import anyio

from lean_mcp.api.compile import partial, unfinished
from lean_mcp.api.lazy_workspace import LazyWorkspace
from lean_mcp.api.workspace import Conflict
from lean_mcp.engine.activity import ACTIVITY, Activity, Write
from lean_mcp.errors import LeanMcpError, Unfinished
from lean_mcp.project.root import find_root
from lean_mcp.server.operation import FileEdit, Operation
from lean_mcp.server.replies.fitting import clip, with_notes
from lean_mcp.server.replies.report_text import report_reply
from lean_mcp.server.reply import Reply, ReplyStatus
from lean_mcp.server.stats import Stats
from lean_mcp.system.files import on_disk
from lean_mcp.system.stamps import signature

_BUILD_INPUTS = (".lean", "lakefile.toml", "lake-manifest.json", "lean-toolchain")
_FAILED: tuple[ReplyStatus, ...] = ("error", "REJECTED", "TIMEOUT", "FAIL")

logger = logging.getLogger(__name__)


def _squeezed(data: bytes) -> bytes:
    return b"".join(data.split())


class Job:
    def __init__(
        self,
        ws: LazyWorkspace,
        stats: Stats,
        changes: Counter[str],
        operation: Operation,
        agent: Hashable,
    ) -> None:
        """Starts the work. `changes` counts the calls that have changed each problem."""
        self.operation, self.agent = operation, agent
        self.edit = operation.effects.edit
        self.written: dict[Path, Write] = {}
        self.waiting = 0
        """How many requests are waiting for it."""
        self.last_seen = anyio.current_time()
        self._ws, self._stats, self._changes = ws, stats, changes
        effects = operation.effects
        self._problem, self._stores, self._once = effects.problem, effects.stores, effects.once
        self._stored: Reply | None = None
        """What it answered when it last changed a problem."""
        self._noted: object = None
        self._start()

    def repeated_by(self, other: Operation) -> bool:
        """Whether `other` asks for what this job is doing."""
        once, edit = other.effects.once, other.effects.edit
        if other.name != self.operation.name:
            return False
        if not (once and self._once):
            return other.arguments == self.operation.arguments
        if once.change != self._once.change:
            return False
        if edit is None or self._named(edit) == self._named(self.edit):
            return True
        return len(edit.paths) == 1 and self._file(edit.paths[0]) in self.written

    def attend(self, change: int) -> None:
        """Counts a request that comes to wait for it, or leaves."""
        self.waiting += change
        self.last_seen = anyio.current_time()
        self.activity.detached = not self.waiting
        self.activity.announce()

    def edits(self, path: str) -> bool:
        """Whether it is an edit of this file or in this folder, or may turn out to be."""
        if not self.edit:
            return False
        files = (*self._named(self.edit), *self.written)
        place = self._file(path)
        return not files or any(file.is_relative_to(place) for file in files)

    def note_file(self) -> None:
        """Remembers the text that an unwritten edit is waiting to change."""
        if self.edit and not self.written:
            self._noted = self._signatures()

    @property
    def overtaken(self) -> bool:
        """Whether that text has changed, so that the edit may no longer be wanted."""
        return self.edit is not None and self._signatures() != self._noted

    @property
    def changed(self) -> bool:
        """Whether it has made a change that must not be repeated."""
        return bool(self._once and (self.written or self._stored))

    @property
    def undone(self) -> bool:
        """Whether later changes have taken back a written edit, so that sending it again is new.

        That must hold for all of its files, or a part of it would be made twice.
        """
        if self.edit is None or not self.written:
            return False
        added = list(zip(self._named(self.edit), self.edit.new, strict=False))

        def taken_back(path: Path, write: Write) -> bool:
            if (now := on_disk(path)) == write.after:
                return False
            new = (text.encode() for file, text in added if file == path and text is not None)
            left = _squeezed(now or b"")
            return now == write.before or not any(_squeezed(text) in left for text in new)

        changed = {path: w for path, w in self.written.items() if w.before != w.after}
        return all(taken_back(path, write) for path, write in (changed or self.written).items())

    async def collect(self) -> Reply | None:
        """The reply, if there is one that is true now. If it is out of date, the work resumes."""
        activity, reply = self.activity, self._reply
        if reply and self._rests_on_any_source(reply):
            changed = await anyio.to_thread.run_sync(self._source_changed, abandon_on_cancel=True)
            if self.activity is not activity:  # Another request has started it again.
                return None
            reply = None if changed else reply
        if reply and self._holds(reply):
            activity.on_delivery()
            return with_notes(reply, *self._notes(reply))
        # A step of a plan is stored in parts, so it is not interrupted.
        interruptible = not self._once or self.edit or self._stored
        if self.done or (interruptible and not self._current()):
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
        return report_reply(partial("RUNNING", why, finished))

    def _named(self, edit: FileEdit | None) -> list[Path]:
        paths = edit.paths if edit else ()
        files = {path: self._file(path) for path in set(paths)}
        return [files[path] for path in paths]

    def _signatures(self) -> list[object]:
        return [signature(str(file)) for file in self._named(self.edit)]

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

    def _current(self) -> bool:
        return self.operation.effects.batch or self.activity.current()

    def _holds(self, reply: Reply) -> bool:
        if not self._current():
            return False
        if self._unseen_since is None:
            return True
        # A receipt, or a note that was saved, does not describe the problem's state.
        lasting = self._stores and not self._once and not reply.is_error
        return not self._problem or lasting or self._changes[self._problem] == self._unseen_since

    def _rests_on_any_source(self, reply: Reply) -> bool:
        """Whether it has waited for its caller, and may rest on files that it cannot name."""
        solved = bool(self._problem) and reply.status == "SOLVED"
        unnamed = reply.is_error or solved or self.activity.unknown_inputs
        return unnamed and self._unseen_since is not None

    def _source_changed(self) -> bool:
        """Whether others have changed a project file since the work began. It walks the project."""
        with suppress(LeanMcpError):
            for folder, inner, names in os.walk(find_root(self._ws.settings)):
                inner[:] = [name for name in inner if not name.startswith(".")]
                for path in (f"{folder}/{name}" for name in names if name.endswith(_BUILD_INPUTS)):
                    found = signature(path)
                    recent = found and self._began <= found[0] < time.time_ns()
                    if recent and Path(path) not in self.written:
                        return True
        return False

    def _notes(self, reply: Reply) -> Iterator[str]:
        if self.operation.name.startswith("lean_"):  # The others may be read by programs.
            yield from (clip(text, 1000) for text in self._ws.take_corrections())
        if self.written and (reply.is_error or (self._wrote_earlier and not self.edit)):
            yield f"Before that, this call wrote {', '.join(path.name for path in self.written)}."
        elif self.edit and any(on_disk(path) != w.after for path, w in self.written.items()):
            yield "The edit was written, and the file has changed since. This is its text now."
        if (earlier := self._stored) and earlier is not reply:
            if self._once:
                yield "This call was carried out before the latest changes, and not again. Then:"
                yield clip(earlier.text, 4000)
            else:
                yield f"Before the latest changes, it was stored as {earlier.status}."

    async def _work(self, activity: Activity) -> None:
        ACTIVITY.set(activity)
        reply: Reply | None = Reply("error", "lean-mcp stopped during the call.")
        repeated = self._once and self._stored is not None
        changes_problem = self._stores or self.operation.effects.new_statement
        try:
            with activity.scope:
                reply = await self._run()
            if activity.scope.cancelled_caught:
                reply = None
        finally:
            self._stats.running -= Counter([self.agent])
            if self._problem and changes_problem and not repeated:
                self._changes[self._problem] += 1
            if activity is self.activity:
                self.done, self._reply = True, reply
                self.last_seen = anyio.current_time() if reply else self.last_seen
                self._unseen_since = None if self.waiting else self._changes[self._problem or ""]
                if reply and self._stores and reply.status not in _FAILED:
                    self._stored = self._stored or reply
            activity.announce()

    async def _run(self) -> Reply:
        work = self.operation.run
        if self._once and (self.written if self.edit else self._stored):
            work = self._once.report
        try:
            ws = await self._ws.get()
            while True:
                with suppress(Conflict):  # Nothing was written, so it starts from the new text.
                    return await work(ws)
        except Unfinished as cause:
            return report_reply(unfinished(cause))
        except LeanMcpError as error:
            return Reply("error", str(error))
        except Exception as error:  # One call's bug must not end the server.
            logger.exception("%s failed", self.operation.name)
            return Reply("error", f"lean-mcp has a bug, and nothing was checked: {error!r}")
