"""A language server in the place of a worker: the same requests get the same replies.

Every operation waits until the whole text is elaborated, so between calls the server is idle. A
call that is cut short kills it, since it would not say whether its work has stopped.
"""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import anyio
from leanclient.aio import LeanClientError

from lean_mcp.engine.activity import activity
from lean_mcp.engine.fallback import checking, naming, searching, trying
from lean_mcp.engine.fallback.connection import Connection
from lean_mcp.engine.fallback.structure import symbols
from lean_mcp.engine.fallback.view import ServerView
from lean_mcp.engine.results import CommandResult
from lean_mcp.engine.source import Opening, Source
from lean_mcp.engine.worker import Json, RunningCall, Worker, WorkerFailure
from lean_mcp.project.header import Header
from lean_mcp.project.lake import ImportFailure, ImportsFailed, Setup
from lean_mcp.project.project import Project
from lean_mcp.system.process import Child

OPERATIONS: dict[str, Callable[[ServerView, Json], Awaitable[Json]]] = {
    "check": checking.check,
    "cut": checking.cut,
    "declarations": checking.declarations,
    "describeImported": searching.describe,
    "describeOwn": searching.describe,
    "goals": trying.goals,
    "importedModules": searching.imported_modules,
    "lookup": naming.lookup,
    "ownDeclarations": searching.own_declarations,
    "ownNames": searching.own_names,
    "references": naming.references,
}
_NEW_HEADER = 2
"""The exit code with which the server asks to be started again."""


def library_flags(setup: Setup) -> list[str]:
    """Has `lean` load the libraries and plugins that Lake gives a file."""
    plugins = [
        p if isinstance(p, str) else "=".join(filter(None, (p["path"], p.get("initFn"))))
        for p in setup.plugins
    ]
    return [*(f"--load-dynlib={x}" for x in setup.dynlibs), *(f"--plugin={x}" for x in plugins)]


class ServerWorker(Worker):
    def __init__(self, project: Project) -> None:
        self._project = project
        self._opening = Opening(Header(False, ()), None)
        self._flags: list[str] = []
        self._imported: str | None = None
        self._checked: tuple[object, Json] = (None, {})
        self._place: tuple[object, trying.Place | None] = (None, None)
        super().__init__(self._start())

    async def load(self, opening: Opening, setup: Setup, seconds: float) -> None:
        """A server gets its options as it starts, and imports once it has a text."""
        options = {k: v for k, v in setup.options.items() if not k.endswith("warn.sorry")}
        flags = [
            f"-D{k}={str(v).lower() if isinstance(v, bool) else v}" for k, v in options.items()
        ]
        self._opening, self._flags = opening, flags + library_flags(setup)
        await self._restart()

    async def call(
        self, payload: Json, source: Source, seconds: float, tactic_seconds: float | None = None
    ) -> Json:
        if payload["op"] == "index":
            return await anyio.to_thread.run_sync(searching.index, Path(payload["olean"]))
        if payload["op"] == "indexNames":
            return await anyio.to_thread.run_sync(searching.index_names, payload["oleans"])
        call = RunningCall(source, activity(), 0, seconds, tactic_seconds)
        # The server would keep the result of a command that reads another file.
        idle, self.retired = "include_str" not in source.text, True
        try:
            with anyio.move_on_after(self._project.settings.timeout) as scope:
                call.watcher.status = "Loading imports"
                await self._import(source.text)
                scope.deadline = anyio.current_time() + seconds
                call.watcher.status = "Lean is working"
                reply = await self._perform(payload, call, scope)
                self.retired = not idle
                self.documents.clear()
                self.documents.update({source.document: source} if source.document else {})
                return {**reply, "elaborated": 0}
            await self._note_progress(call)
            raise call.error("timeout", call.stopped(f"after {call.seconds:g} s"))
        except LeanClientError as error:
            if self._server.death is None:
                raise WorkerFailure(f"Lean's language server failed: {error}") from None
            await self._note_progress(call)
            raise call.crash(self._server.death) from None

    async def _perform(self, payload: Json, call: RunningCall, scope: anyio.CancelScope) -> Json:
        text = call.source.text
        if payload["op"] != "try":
            known = {"hidden": call.source.hidden_lines, "sources": self._project.source_dirs}
            request = payload | known
            if payload["op"] != "check":
                return await OPERATIONS[payload["op"]](await self._elaborated(text), request)
            if self._checked[0] != (text, request):
                self._checked = (
                    (text, request),
                    await checking.check(await self._elaborated(text), request),
                )
            return self._checked[1]
        key = (text, payload["line"], payload.get("column"))
        if self._place[0] != key:
            self._place = key, await trying.locate(await self._elaborated(text), *key[1:])
        if (place := self._place[1]) is None:
            return {"missing": True}
        if not self._server.doc.text.startswith(place.before):
            # What comes before the place is not the tactic's time.
            await trying.attempt(self._server, place, ["skip"])
        if call.tactic_seconds:
            call.seconds, call.in_tactic = call.tactic_seconds, True
            scope.deadline = anyio.current_time() + call.seconds
        return await trying.attempt(self._server, place, list(payload["steps"]))

    async def _elaborated(self, text: str) -> ServerView:
        view = await ServerView.of(self._server, text)
        if self._server.doc.fatal_error:
            errors = [ImportFailure(None, e["line"], e["column"], e["text"]) for e in view.errors()]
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
            except LeanClientError:
                if not (again and self._server.death and self._server.death.code == _NEW_HEADER):
                    raise
                await self._restart()

    async def _note_progress(self, call: RunningCall) -> None:
        """Where the server is, and what it has found before that."""
        view, names = ServerView(self._server), []
        if call.in_tactic or not self._server.doc.processing:
            return
        # It answers at once unless it is stuck in something other than a theorem's proof.
        with anyio.move_on_after(0.3), suppress(LeanClientError):
            names = list(symbols(await self._server.ask("textDocument/documentSymbol")))

        def name(offset: int) -> str:
            extents = (
                (view.extent(s["range"]), s["name"]) for s in names if s["name"] != "example"
            )
            return next((name for (start, stop), name in extents if start <= offset < stop), "")

        at = view.extent(self._server.doc.processing[0]["range"])[0]
        line = view.place(at)[0]
        call.unfinished[line] = name(at)
        call.running = {"command": line, "line": line, "text": view.text[at : view.line_end(line)]}
        for i, note in enumerate(view.notes):
            found = {**note, "name": name(note["at"]), "notes": [note], "holes": []}
            call.finished[i] = CommandResult.read(found)

    def _start(self) -> Child:
        project = self._project
        env = {
            # Where there is no Lake, the server asks none. We have built the imports already.
            "LAKE": str(project.toolchain.prefix / "no-lake"),
            "LEAN_SRC_PATH": os.pathsep.join(map(str, project.source_dirs)),
        }
        flags = ["--worker", "-Dserver.reportDelayMs=0", *self._flags]
        child = Child(project.launch([project.toolchain.lean, *flags], env=env), stdio=True)
        self._server = Connection(child, self._opening.path or project.root / "_stdin.lean")
        return child

    async def _restart(self) -> None:
        old, self.child = self.child, self._start()
        with anyio.CancelScope(shield=True):
            await old.aclose()
