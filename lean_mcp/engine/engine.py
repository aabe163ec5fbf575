"""Runs a worker operation on a text, in a warm process that has the text's current imports."""

import time
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import TaskGroup

from lean_mcp.engine.activity import ACTIVITY, Activity, activity
from lean_mcp.engine.pool import Claim, GaveWay, Key, Load, Pool, Spawn
from lean_mcp.engine.results import Stopped, Unsupported
from lean_mcp.engine.source import Opening, Source, normalise, read_header
from lean_mcp.engine.worker import Json, Worker, WorkerFailure
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import Header
from lean_mcp.project.lake import ImportFailure, ImportsFailed, Setup
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress
from lean_mcp.project.watch import user_is_building
from lean_mcp.system.stamps import Stamps

__all__ = ["Engine", "Stopped", "Unsupported"]

_HEADER_CHARS = 4096
_KEPT_HEADERS = 256
_MODIFIERS = ("public", "meta", "private")
_END = "\ud800"
"""Marks the end of a text, since no text that Lean reads has it."""
_KEPT_WARM = 3
_RETRIES = 3
_NOTHING = Source("")


class Engine:
    name = "worker"

    def __init__(
        self,
        project: Project,
        spawn: Spawn,
        pool: Pool,
        tasks: TaskGroup,
        progress: Progress,
        *,
        reuse: bool = True,
    ) -> None:
        self.spawn = spawn
        """Starts a worker that has imported nothing. Outside the pool, the caller must end it."""
        self._reuse = reuse and project.settings.reuse
        self._project = project
        self._settings = project.settings
        self._tasks = tasks
        self._progress = progress
        self._pool = pool
        self._closed = False
        self._in_use: dict[Opening, Key] = {}
        """What the latest calls imported, the last one last."""
        self._rewarming: tuple[Opening, anyio.CancelScope] | None = None
        self._headers: dict[str, Header] = {}
        """By a start of the text that decides the header, the newest last."""

    async def header(self, text: str) -> Header:
        """Raises `ImportsFailed` if the header does not parse."""
        if text.startswith("\ufeff"):
            cause = (
                "the text starts with a byte-order mark, which Lean rejects. Save it without one"
            )
            raise ImportsFailed([ImportFailure(None, 1, 1, cause)])
        return await self._header(text)

    async def request(
        self,
        op: str,
        text: str,
        *,
        path: Path | None = None,
        payload: Mapping[str, Any] = {},
        timeout: float | None = None,
        role: str = "edit",
    ) -> Json:
        """`call` for an operation that keeps nothing."""
        return await self.call(op, Source(normalise(text), path), payload, timeout, role=role)

    async def call(
        self,
        op: str,
        source: Source,
        payload: Mapping[str, Any] = {},
        timeout: float | None = None,
        *,
        tactic_timeout: float | None = None,
        role: str = "edit",
    ) -> Json:
        """Raises `ImportsFailed`, or `Stopped` if Lean did not finish.

        Building and loading imports does not count towards `timeout`. Workers are never shared
        between roles.
        """
        opening = Opening(await self.header(source.text), source.path, source.lakefile_options)
        fields = {**payload, "op": op, "file": str(source.path or "<input>"), "reuse": self._reuse}
        seconds = timeout or self._settings.timeout
        return await self._serve(fields, source, opening, role, seconds, tactic_timeout)

    async def warm(self, text: str, role: str = "edit") -> None:
        """Has a worker load the imports of a text."""
        opening = Opening(await self.header(text), None)
        key, load = self._plan(opening, await self._setup(opening), role)
        async with self._pool.lease(Claim(self.spawn, key, _NOTHING, load)):
            pass

    def recent(self) -> list[Opening]:
        """What the latest calls imported, the last one first."""
        return list(reversed(self._in_use))

    async def rewarm(self, wanted: list[Opening]) -> None:
        """Builds and loads those imports that have changed. A call that needs Lake goes first."""
        ACTIVITY.set(Activity())
        for opening in wanted:
            with anyio.CancelScope() as scope, suppress(LeanMcpError, ImportsFailed, Stopped):
                self._rewarming = (opening, scope)
                if self._project.known_setup(opening.header, opening.path) is None:
                    # Two Lakes that build one module at once can spoil each other's files.
                    while await anyio.to_thread.run_sync(user_is_building, self._project.root):
                        await anyio.sleep(1)
                setup = await self._project.setup(opening.header, opening.path, lambda _: None)
                self._rewarming = None
                key, load = self._plan(opening, opening.adjusted(setup), "edit")
                if key != self._in_use.get(opening):
                    self._note_use(opening, key)
                    await self._pool.preload(Claim(self.spawn, key, _NOTHING, load))
        self._rewarming = None

    async def aclose(self) -> None:
        self._closed = True
        await self._pool.dismiss(self.spawn)

    async def _serve(
        self,
        fields: Json,
        source: Source,
        opening: Opening,
        role: str,
        seconds: float,
        tactic_seconds: float | None,
    ) -> Json:
        crowd, retries, joins = 0, _RETRIES, fields["op"] == "check"
        while True:
            setup = await self._setup(opening)
            key, load = self._plan(opening, setup, role)
            if role == "edit":
                self._note_use(opening, key)
            fields = {**fields, "module": setup.module_name}
            claim = Claim(self.spawn, key, source, load, joins=joins, crowd=crowd)
            try:
                async with self._pool.lease(claim) as worker:
                    try:
                        reply = await worker.call(fields, source, seconds, tactic_seconds)
                        if role == "edit":
                            self._project.keep_certificates(worker.child, source.path)
                        return reply
                    finally:
                        if (worker.retired or not worker.child.alive) and not self._closed:
                            spare = Claim(self.spawn, key, _NOTHING, load, activity=Activity())
                            self._tasks.start_soon(self._pool.preload, spare)
            except GaveWay as way:
                crowd = way.crowd
            except Stopped:
                if (retries := retries - 1) < 0 or not claim.killed_from_outside:
                    raise
            except ImportsFailed:
                # Another Lake may have replaced a file while the worker was loading it.
                if (retries := retries - 1) < 0:
                    raise
                self._project.forget_setup(opening.header, opening.path)
                if await self._setup(opening) == setup:
                    raise

    async def _header(self, text: str) -> Header:
        start = text[:_HEADER_CHARS]
        ended = start + _END if start == text else start
        for prefix, header in reversed(self._headers.items()):
            if ended.startswith(prefix):
                return header
        reply = await self._parse_header(start)
        # The start of the text decides only if the header ends well inside it.
        decided = start == text or (not reply["notes"] and reply["end"] < _HEADER_CHARS // 2)
        if not decided:
            reply = await self._parse_header(text)
        if notes := reply["notes"]:
            raise ImportsFailed(
                [ImportFailure(None, note["line"], note["column"], note["text"]) for note in notes]
            )
        header = read_header(reply)
        if reply["end"] < _HEADER_CHARS // 2:
            end = len(start.encode()[: reply["end"]].decode())
            # A few more characters show that no import follows, unless they may be its modifier.
            settled = not ended.startswith(_MODIFIERS, end)
            self._headers[ended[: end + 8] if settled else ended] = header
            if len(self._headers) > _KEPT_HEADERS:
                del self._headers[next(iter(self._headers))]
        return header

    def _note_use(self, opening: Opening, key: Key) -> None:
        self._in_use.pop(opening, None)
        self._in_use[opening] = key
        if len(self._in_use) > _KEPT_WARM:
            del self._in_use[next(iter(self._in_use))]

    async def _parse_header(self, text: str) -> Json:
        retries = _RETRIES
        while True:
            try:
                async with self._pool.lease(Claim(self.spawn, None, _NOTHING)) as worker:
                    return await worker.call({"op": "header"}, Source(text), self._settings.timeout)
            except (Stopped, GaveWay):  # An idle worker can die unseen.
                if (retries := retries - 1) < 0:
                    raise

    async def _setup(self, opening: Opening) -> Setup:
        header, path, project = opening.header, opening.path, self._project
        if (setup := project.known_setup(header, path)) is None:
            if self._rewarming and self._rewarming[0] != opening:
                self._rewarming[1].cancel()
            began = time.time_ns()
            try:
                setup = await project.setup(header, path, self._progress)
            except ImportsFailed as failed:
                broken = Stamps(project.root / e.path for e in failed.errors if e.path)
                seen = not broken.changed_between(began, time.time_ns())
                activity().inputs[header, path] = lambda: seen and broken.current()
                activity().unknown_inputs = True
                raise
        activity().inputs.setdefault(
            (header, path), lambda: project.known_setup(header, path) == setup
        )
        return opening.adjusted(setup)

    def _plan(self, opening: Opening, setup: Setup, role: str) -> tuple[Key, Load]:
        """Which workers can serve a source, and how to make one."""

        async def load(worker: Worker) -> None:
            activity().status = "Loading imports"
            try:
                await worker.load(opening, setup, self._settings.timeout)
            except WorkerFailure as failure:
                raise ImportsFailed([ImportFailure(None, 1, 1, str(failure))]) from None

        how = repr((setup.options, setup.plugins, setup.dynlibs))
        return Key((role, self._served_together(opening), how, setup.lean_path), setup.stamp), load

    def _served_together(self, opening: Opening) -> Hashable:
        """What sources must have in common to share a process."""
        return opening.header
