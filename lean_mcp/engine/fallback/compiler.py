"""Compiles a problem or a submission with plain `lean` in the sandbox, and gives its export.

The plugin `ExporterPlugin` prints that as data at the end of the text. No compiled file is written,
and for a submission nothing that is printed is trusted.
"""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import anyio
import msgspec

from lean_mcp.engine.activity import activity
from lean_mcp.engine.lean_process import Work
from lean_mcp.engine.operations.checking import ModuleSetup
from lean_mcp.engine.operations.exporting import ExportText
from lean_mcp.engine.operations.request import R, Request, Wire, WorkerFailure
from lean_mcp.engine.parts import EXPORTER_PLUGIN, SOURCES
from lean_mcp.engine.results import Note, Stopped
from lean_mcp.project.header import Header
from lean_mcp.project.lake import ImportFailure, ImportsFailed, Setup
from lean_mcp.project.own_programs import BuildFailed, OwnPackage
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress
from lean_mcp.system.process import Finished, run

# One command after another, so that the plugin sees each before the end, however many fail.
_OPTIONS = {"Elab.async": False, "weak.maxErrors": 0}


class _Position(Wire):
    line: int
    column: int


class _Message(Wire):
    """What `lean --json` prints."""

    severity: Literal["error", "warning", "information"]
    pos: _Position
    data: str
    end_pos: _Position | None = None
    caption: str = ""
    kind: str = ""

    def note(self) -> Note:
        start, end = self.pos, self.end_pos or self.pos
        severity = "info" if self.severity == "information" else self.severity
        text = f"{self.caption}:\n{self.data}" if self.caption else self.data
        place = (start.line, start.column + 1, end.line, end.column + 1)
        return Note(severity, *place, text, sorry=self.kind == "hasSorry")


def library_flags(setup: Setup) -> list[str]:
    """Has `lean` load the libraries and plugins that Lake gives a file."""
    plugins = [
        p if isinstance(p, str) else "=".join(filter(None, (p["path"], p.get("initFn"))))
        for p in setup.plugins
    ]
    return [*(f"--load-dynlib={x}" for x in setup.dynlibs), *(f"--plugin={x}" for x in plugins)]


class Compiler:
    def __init__(self, project: Project, progress: Progress, at_once: int) -> None:
        self._project = project
        self._progress = progress
        self._turns = anyio.Semaphore(at_once)
        self._plugin: list[Path] = []

    async def available(self) -> bool:
        with suppress(BuildFailed):
            return bool(await self._exporter())
        return False

    async def perform(self, request: Request[R], work: Work, header: Header, setup: Setup) -> R:
        """For `ExportText` and `ParseCommands`."""
        plugin = await self._exporter()
        if isinstance(request, ExportText):
            text, orders = work.source.text, msgspec.to_builtins(request.export)
        else:  # The plugin reads the text itself, and Lean only loads the imports.
            text = ""
            orders = {**msgspec.to_builtins(request), "op": request.op, "text": work.source.text}
        async with self._turns:
            reply = await self._compile(plugin, header, setup, text, orders, work.seconds)
        return request.read(reply)

    async def _exporter(self) -> list[Path]:
        """The libraries that the plugin needs, and then the plugin."""
        toolchain, cache = self._project.toolchain, self._project.settings.cache_dir
        self._plugin = self._plugin or await OwnPackage(toolchain, SOURCES, cache).build(
            EXPORTER_PLUGIN, self._progress
        )
        return self._plugin

    async def _compile(
        self,
        plugin: list[Path],
        header: Header,
        setup: Setup,
        text: str,
        orders: object,
        seconds: float,
    ) -> bytes:
        project, where, watcher = self._project, "", activity()

        def follow(line: str) -> None:
            nonlocal where
            for event in _objects(line):
                if "next" in event:
                    where = f" in line {event['next']}"[:40]
                    watcher.status = f"Lean is{where}"

        with tempfile.TemporaryDirectory(prefix="lean-mcp-") as name:
            folder = Path(name).resolve()
            setup_file, orders_file = folder / "setup.json", folder / "request.json"
            # Libraries and plugins go on the command line, where ours has to be.
            plain = replace(setup, options={**setup.options, **_OPTIONS}, plugins=[], dynlibs=[])
            setup_file.write_bytes(msgspec.json.encode(ModuleSetup.of(header, plain)))
            orders_file.write_bytes(msgspec.json.encode(orders))
            ours = [*(f"--load-dynlib={file}" for file in plugin[:-1]), f"--plugin={plugin[-1]}"]
            flags = [f"--setup={setup_file}", *library_flags(setup), *ours]
            launch = project.launch(
                [project.toolchain.lean, "--json", "--stdin", *flags],
                read=[folder, *(file.parent for file in plugin)],
                env={"LEAN_MCP_EXPORT": str(orders_file)},
            )
            with anyio.move_on_after(seconds):
                result = await run(launch, stdin=text.encode(), on_line=follow)
                return _reply(result, where)
        if text and not where:  # To tell slow imports from a slow first command.
            await self._compile(plugin, header, setup, "", orders, seconds)
        raise Stopped("timeout", f"after {seconds:g} s{where}", loading=not text)


def _objects(output: str) -> Iterator[dict[str, Any]]:
    """A program that the text starts may print anything in between."""
    for line in output.split("\n"):
        with suppress(msgspec.DecodeError, RecursionError):
            if isinstance(found := msgspec.json.decode(line), dict):
                yield found


def _reply(result: Finished, where: str) -> bytes:
    """As the worker would have sent it."""
    printed = list(_objects(result.stdout))
    try:
        notes = [msgspec.convert(x, _Message).note() for x in printed if "severity" in x]
        errors = [note for note in notes if note.severity == "error"]
        last = next((x for x in reversed(printed) if "reply" in x or "failure" in x), None)
        if last is None and errors and not where:
            raise ImportsFailed([ImportFailure(None, e.line, e.column, e.text) for e in errors])
        if last is None or result.code != (1 if errors else 0):
            said = "\n".join(result.stderr.splitlines()[-3:])
            raise Stopped("crash", f"Lean {result.fate}{where}\n{said}".strip())
        if "failure" in last:
            raise WorkerFailure(str(last["failure"]))
        return msgspec.json.encode({**last["reply"], "messages": notes})
    except (msgspec.ValidationError, TypeError):
        raise Stopped("crash", f"Lean wrote something that is not a reply{where}") from None
