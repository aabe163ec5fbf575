"""A language server in the place of a worker: the same requests get the same replies.

Every operation waits until the whole text is elaborated, so between calls the server is idle. A
call that is cut short kills it, since it would not say whether its work has stopped.
"""

import math
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from lean_mcp.engine.activity import activity
from lean_mcp.engine.fallback import checking, naming, searching, trying
from lean_mcp.engine.fallback.compiler import Compiler, library_flags
from lean_mcp.engine.fallback.connection import Connection
from lean_mcp.engine.fallback.structure import symbols
from lean_mcp.engine.fallback.view import ServerView
from lean_mcp.engine.lean_process import Work
from lean_mcp.engine.operations.checking import Check, Checked, CutBefore, GoalsAt, ListDeclarations
from lean_mcp.engine.operations.exporting import ExportText
from lean_mcp.engine.operations.naming import FindUses, LookUp
from lean_mcp.engine.operations.request import R, Request, WorkerFailure
from lean_mcp.engine.operations.searching import (
    DescribeImported,
    DescribeOwn,
    IndexModule,
    IndexNames,
    IndexOwn,
    ListImportedModules,
    ListOwnNames,
)
from lean_mcp.engine.operations.trying import NoPlace, TryReply, TrySteps
from lean_mcp.engine.results import CommandResult, RunningSyntax, Unsupported
from lean_mcp.engine.running_call import RunningCall
from lean_mcp.engine.source import Opening, Source
from lean_mcp.project.header import Header
from lean_mcp.project.lake import ImportFailure, ImportsFailed, Setup
from lean_mcp.project.project import Project
from lean_mcp.system.process import Child, ChildDied

SERVED = {
    *(Check, CutBefore, GoalsAt, ListDeclarations, TrySteps, LookUp, FindUses),
    *(DescribeImported, DescribeOwn, IndexOwn, ListImportedModules, ListOwnNames),
}
"""The requests about a text that it can answer."""

_NEW_HEADER = 2
"""The exit code with which the server asks to be started again."""


def _reply_to(request: Request[R], reply: R) -> Any:
    """Has the type checker hold a reply against its request, which a `match` alone does not."""
    return reply


class NotServed(Unsupported):
    def __init__(self, feature: str) -> None:
        super().__init__(
            f"Lean's language server is in use in place of lean-mcp's worker, and lacks {feature}. "
            "`lean-mcp doctor` says why, and what else it lacks."
        )


class LanguageServer:
    """A `LeanProcess`."""

    def __init__(self, project: Project, compiler: Compiler) -> None:
        self._project = project
        self._compiler = compiler
        self._opening = Opening(Header(False, ()), None)
        self._setup = Setup("_stdin", {}, (), [], [], "")
        self._imported: str | None = None
        self._checked: tuple[object, Checked] | None = None
        self._place: tuple[object, trying.Place | None] = (None, None)
        self.child = self._start()
        self.retired = False
        self.documents: dict[str, Source] = {}

    async def load(self, opening: Opening, setup: Setup, seconds: float, role: str = "") -> None:
        """A server gets its options as it starts, and imports once it has a text."""
        self._opening, self._setup = opening, setup
        await self._restart()

    async def call(self, request: Request[R], work: Work) -> R:
        reply: R
        if isinstance(request, IndexModule | IndexNames):
            reply = await anyio.to_thread.run_sync(_read_modules, request)
            return reply
        source = work.source
        call = RunningCall(source, activity(), 0, work.seconds, work.tactic_seconds)
        self.retired = True
        try:
            with anyio.move_on_after(self._project.settings.timeout) as scope:
                call.watcher.status = "Loading imports"
                await self._import(source.text)
                scope.deadline = anyio.current_time() + work.seconds
                call.watcher.status = "Lean is working"
                reply = await self._answer(request, work, call, scope)
                # The server would keep the result of a command that reads another file.
                self.retired = "include_str" in source.text
                self.documents = {source.document: source} if source.document else {}
                return reply
        except ChildDied as death:
            await self._note_progress(call)
            raise call.crash(death) from None
        await self._note_progress(call)
        raise call.error("timeout", call.stopped(f"after {call.seconds:g} s"))

    async def _answer(
        self, request: Request[Any], work: Work, call: RunningCall, scope: anyio.CancelScope
    ) -> Any:
        if isinstance(request, TrySteps):
            return _reply_to(request, await self._try(request, call, scope))
        if isinstance(request, Check):
            return _reply_to(request, await self._check(work, scope))
        view = await self._elaborated(work.source.text)
        match request:
            case GoalsAt():
                silenced = partial(self._sorry_lines, work, scope)
                return _reply_to(request, await trying.goals(view, request, silenced))
            case CutBefore():
                return _reply_to(request, await checking.cut(view, request))
            case ListDeclarations():
                return _reply_to(request, await checking.declarations(view, request))
            case LookUp():
                return _reply_to(request, await naming.lookup(view, request))
            case FindUses():
                return _reply_to(request, naming.uses(view, request))
            case DescribeImported() | DescribeOwn():
                return _reply_to(request, await searching.describe(view, request, work.module))
            case ListImportedModules():
                folders = self._project.source_dirs
                return _reply_to(request, searching.imported_modules(view, folders))
            case IndexOwn():
                return _reply_to(request, searching.own_record(view, work.module))
            case ListOwnNames():
                return _reply_to(request, searching.own_names(view, request))
        raise NotServed(request.feature)

    async def _check(self, work: Work, scope: anyio.CancelScope) -> Checked:
        async def silenced(suspect: bool) -> list[int]:
            # One of the project's own modules can define a command that shows no keyword.
            files = map(self._project.source_of, (i.module for i in self._opening.header.imports))
            if suspect or any(map(self._project.owns, filter(None, files))):
                return await self._sorry_lines(work, scope, required=suspect)
            return []

        text, hidden = key = (work.source.text, work.source.hidden_lines)
        if self._checked is None or self._checked[0] != key:
            view = await self._elaborated(text)
            self._checked = key, await checking.check(view, hidden, silenced)
        return self._checked[1]

    async def _sorry_lines(
        self, work: Work, scope: anyio.CancelScope, *, required: bool = True
    ) -> list[int]:
        """The commands that have a `sorry` in their terms, which the protocol does not show."""
        scope.deadline = math.inf  # The compiler keeps its own time.
        lines = []
        if required or await self._compiler.available():
            header = self._opening.header
            exported = await self._compiler.perform(ExportText(), work, header, self._setup)
            lines = [command.line for command in exported.export.commands if command.has_sorry]
        scope.deadline = anyio.current_time() + work.seconds
        return lines

    async def _try(
        self, request: TrySteps, call: RunningCall, scope: anyio.CancelScope
    ) -> TryReply:
        text = call.source.text
        key = (text, request.line, request.column)
        if self._place[0] != key:
            self._place = key, await trying.locate(await self._elaborated(text), *key[1:])
        if (place := self._place[1]) is None:
            return NoPlace()
        if not self._server.doc.text.startswith(place.before):
            # What comes before the place is not the tactic's time.
            await trying.attempt(self._server, place, ["skip"])
        if call.tactic_seconds:
            call.seconds, call.in_tactic = call.tactic_seconds, True
            scope.deadline = anyio.current_time() + call.seconds
        return await trying.attempt(self._server, place, list(request.steps))

    async def _elaborated(self, text: str) -> ServerView:
        view = await ServerView.of(self._server, text)
        if self._server.doc.fatal_error:
            errors = [ImportFailure(None, e.line, e.column, e.text) for e in view.errors()]
            raise ImportsFailed(errors or [ImportFailure(None, 1, 1, "the imports did not load")])
        return view

    async def _import(self, text: str) -> None:
        """Returns once the server has the text's header, down to the comments in it."""
        if text == self._imported:
            return
        header = self._opening.header
        # With no header to wait for, a question about the first line would wait for a command.
        headless = not header.module and "import" not in text and "prelude" not in text
        for again in (True, False):
            try:
                if headless and not self._server.doc.version:
                    await ServerView.of(self._server, "")
                await self._server.show(text)
                if not headless:
                    start = {"line": 0, "character": 0}
                    await self._server.ask("textDocument/hover", position=start)
                self._imported = text
                return
            except ChildDied as death:
                if not (again and death.code == _NEW_HEADER):
                    raise
                await self._restart()

    async def _note_progress(self, call: RunningCall) -> None:
        """Where the server is, and what it has found before that."""
        view, names = ServerView(self._server), []
        processing = self._server.doc.processing
        if call.in_tactic or not processing:
            return
        # It answers at once unless it is stuck in something other than a theorem's proof.
        with anyio.move_on_after(0.3), suppress(ChildDied, WorkerFailure):
            names = list(symbols(await self._server.ask("textDocument/documentSymbol")))

        def name(offset: int) -> str:
            extents = (
                (view.extent(s["range"]), s["name"]) for s in names if s["name"] != "example"
            )
            return next((name for (start, stop), name in extents if start <= offset < stop), "")

        at = view.extent(processing[0]["range"])[0]
        line = view.place(at)[0]
        call.unfinished[line] = name(at)
        call.running = RunningSyntax(line, line, view.text[at : view.line_end(line)])
        for i, note in enumerate(view.notes):
            call.finished[i] = CommandResult(note.line, name(note.at), [note], note.sorry)

    def _start(self) -> Child:
        project = self._project
        env = {
            # Where there is no Lake, the server asks none. We have built the imports already.
            "LAKE": str(project.toolchain.prefix / "no-lake"),
            "LEAN_SRC_PATH": os.pathsep.join(map(str, project.source_dirs)),
        }
        options = [
            f"-D{name}={str(value).lower() if isinstance(value, bool) else value}"
            for name, value in self._setup.options.items()
            if not name.endswith("warn.sorry")
        ]
        flags = ["--worker", "-Dserver.reportDelayMs=0", *options, *library_flags(self._setup)]
        child = Child(project.launch([project.toolchain.lean, *flags], env=env), stdio=True)
        self._server = Connection(child, self._opening.path or project.root / "_stdin.lean")
        return child

    async def _restart(self) -> None:
        old, self.child = self.child, self._start()
        with anyio.CancelScope(shield=True):
            await old.aclose()


def _read_modules(request: IndexModule | IndexNames) -> Any:
    if isinstance(request, IndexModule):
        return _reply_to(request, searching.index(Path(request.olean)))
    return _reply_to(request, searching.index_names(request.oleans))
