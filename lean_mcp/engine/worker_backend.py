"""The backend that serves requests with lean-mcp's own worker."""

import re
from contextlib import suppress
from typing import cast

from cachetools import FIFOCache
from msgspec import structs

from lean_mcp.engine.background import Background
from lean_mcp.engine.builds.follow_up import FollowUp
from lean_mcp.engine.builds.shortcuts import Shortcuts
from lean_mcp.engine.builds.sources import NoShortcut
from lean_mcp.engine.dispatcher import Dispatcher
from lean_mcp.engine.lean_process import Work
from lean_mcp.engine.operations.checking import ParsedHeader, ParseHeader
from lean_mcp.engine.operations.exporting import Exported, ExportText
from lean_mcp.engine.operations.request import R, Request, WorkerFailure
from lean_mcp.engine.part_builder import PartBuilder
from lean_mcp.engine.parts import BUILDS, EXPORT, PartMissing, part_for
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import Opening, Source
from lean_mcp.project.header import Header
from lean_mcp.project.lake import ImportFailure, ImportsFailed, Setup
from lean_mcp.project.native_tactics import NativeTactics
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress

_HEADER_CHARS = 4096
_KEPT_HEADERS = 256
_OBSERVES_HEARTBEATS = re.compile("guard_msgs|_heartbeats")
_MODIFIERS = ("public", "meta", "private")
_END = "\ud800"
"""Marks the end of a text, since no text that Lean reads has it."""


class WorkerBackend:
    name = "worker"

    def __init__(
        self,
        project: Project,
        dispatcher: Dispatcher,
        parts: PartBuilder,
        tasks: Background,
        progress: Progress,
        *,
        reuse: bool,
    ) -> None:
        self.dispatcher = dispatcher
        self._parts = parts
        self._project = project
        self._tasks = tasks
        self._progress = progress
        self.follow_up: FollowUp | None = None
        if reuse and not project.toolchain.before(4, 33):
            self.follow_up = FollowUp(project, tasks)
        self._shortcuts: Shortcuts | None = None
        self._tactics = NativeTactics(project, progress)
        self._headers: FIFOCache[str, Header] = FIFOCache(_KEPT_HEADERS)
        """By a start of the text that decides the header."""

    async def perform(self, request: Request[R], work: Work, opening: Opening, role: str) -> R:
        if part := part_for(request):  # No process is held while the part is being built.
            await self._parts.libraries(part)
        if role == "edit" and (shortcuts := await self.shortcuts()):
            with suppress(NoShortcut):
                return await shortcuts.perform(request, work, opening)
        if isinstance(request, ExportText) and request.native:
            if exported := await self._export_natively(request, work, opening, role):
                return cast(R, exported)
            request = cast(Request[R], structs.replace(request, native=False))
        return await self.dispatcher.perform(request, work, opening, role)

    async def _export_natively(
        self, request: ExportText, work: Work, opening: Opening, role: str
    ) -> Exported | None:
        """None if only the interpreter can tell, as for a proof near its heartbeat limit."""
        if setup := await self._native_setup(work.source.text, opening):
            try:
                return await self.dispatcher.perform(request, work, opening, role, setup)
            except Stopped as stopped:
                if stopped.kind == "timeout":
                    raise
                if stopped.loading:
                    self._tactics.give_up(setup)
            except ImportsFailed:
                self._tactics.give_up(setup)
            except WorkerFailure:
                pass
        return None

    async def _native_setup(self, text: str, opening: Opening) -> Setup | None:
        if _OBSERVES_HEARTBEATS.search(text):
            return None
        return await self._tactics.added_to(await self.dispatcher.setup(opening), opening.header)

    async def shortcuts(self) -> Shortcuts | None:
        project, follow_up = self._project, self.follow_up
        lakefile = (await project.current_layout(self._progress)).lakefile
        # Only Lake knows what other targets and native code do to a module.
        if not (follow_up and lakefile) or lakefile.needs_targets or lakefile.precompiles:
            return None
        if not (self._shortcuts and self._shortcuts.valid()):
            follow_up.stop()
            self._shortcuts = Shortcuts(
                project,
                self.dispatcher,
                self.header,
                self._load_builds,
                follow_up,
                self._tasks,
                self._progress,
            )
        return self._shortcuts

    async def _load_builds(self) -> None:
        try:
            await self._parts.libraries(BUILDS)
        except PartMissing as missing:
            raise NoShortcut(str(missing)) from None

    async def warm(self, text: str, opening: Opening, role: str, native: bool) -> None:
        if role != "edit":  # The other roles only export.
            await self._parts.libraries(EXPORT)
        setup = await self._native_setup(text, opening) if native else None
        await self.dispatcher.warm(opening, role, setup)

    async def header(self, text: str) -> Header:
        start = text[:_HEADER_CHARS]
        ended = start + _END if start == text else start
        if (prefix := next(filter(ended.startswith, self._headers), None)) is not None:
            return self._headers[prefix]
        parsed = await self._parse(start)
        # The start of the text decides only if the header ends well inside it.
        if start != text and (parsed.notes or parsed.end >= _HEADER_CHARS // 2):
            parsed = await self._parse(text)
        if parsed.notes:
            raise ImportsFailed(
                [ImportFailure(None, note.line, note.column, note.text) for note in parsed.notes]
            )
        if parsed.end < _HEADER_CHARS // 2:
            end = len(start.encode()[: parsed.end].decode())
            # A few more characters show that no import follows, unless they may be its modifier.
            settled = not ended.startswith(_MODIFIERS, end)
            self._headers[ended[: end + 8] if settled else ended] = parsed.header
        return parsed.header

    async def _parse(self, text: str) -> ParsedHeader:
        work = Work(Source(text), self._project.settings.timeout)
        return await self.dispatcher.perform_anywhere(ParseHeader(), work)
