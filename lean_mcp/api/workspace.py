"""Everything that the operations share: the project, its engine, its files and warm services."""

import itertools
import os
import shutil
import sys
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

import anyio
from anyio.abc import TaskGroup
from cachetools import LRUCache

from lean_mcp.engine.activity import Write, activity
from lean_mcp.engine.choice import Choice, choose
from lean_mcp.engine.engine import Engine, Stopped
from lean_mcp.engine.pool import Pool
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import module_files
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.project.project import Project
from lean_mcp.project.root import find_root
from lean_mcp.project.unasked import unasked
from lean_mcp.project.watch import watch
from lean_mcp.settings import Settings
from lean_mcp.system.background import Background
from lean_mcp.system.locks import locked_folder


class Service(Protocol):
    async def aclose(self) -> None: ...


S = TypeVar("S", bound=Service)


_QUIET_SECONDS = 1.0


class Conflict(LeanMcpError):
    """Another process wrote a file between our read and our write. Nothing was written."""


def on_disk(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None


def _to_stderr(step: str) -> None:
    print(f"lean-mcp: {step}", file=sys.stderr, flush=True)


class Workspace:
    def __init__(self, settings: Settings, tasks: TaskGroup, pool: Pool) -> None:
        """Use `open`."""
        self.settings = settings
        self.tasks = tasks
        """For work that outlives a call. It is cancelled when the workspace closes."""
        self.pool = pool
        self.show: Callable[[str], None] = _to_stderr
        """Tells the user of a step of set-up or of a build."""
        self.numbers: Iterator[int] = itertools.count(1)
        """For state handles."""
        self.status = ""
        """The latest step of set-up or of a build."""
        self._recent: LRUCache[Hashable, Path] = LRUCache(1024)
        self._project: Project | None = None
        self._choice: Choice | None = None
        self._last_read: tuple[Path, bytes] | None = None
        self._opening = anyio.Lock()
        self._building = anyio.Lock()
        self._services: dict[object, Any] = {}

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings, pool: Pool | None = None) -> AsyncIterator["Workspace"]:
        """Nothing is set up until it is needed, and no process outlives the block.

        Workspaces with the same `pool` share its limits and its queue, but no worker.
        """
        failure = None
        async with Background() as tasks:
            workspace = cls(settings, tasks, pool or Pool(settings, tasks))
            try:
                yield workspace
            except Exception as error:  # noqa: BLE001 - raised below, outside an exception group
                failure = error
            finally:
                tasks.cancel_scope.cancel()
                await workspace._close()
        if failure is not None:
            raise failure

    @property
    def recent(self) -> Path | None:
        """The file that the calling agent used last; for a new agent, that anyone did."""
        return self._recent.get(activity().agent) or self._recent.get(None)

    async def _close(self) -> None:
        parts = [*self._services.values(), self._choice.engine if self._choice else None]
        self._services, self._choice, self._project = {}, None, None
        with anyio.CancelScope(shield=True):
            for part in filter(None, parts):
                await part.aclose()

    async def refresh(self) -> None:
        """Starts afresh if `lean-toolchain` has changed. Call it between operations."""
        if self._project and self._project.toolchain_changed():
            await self._close()

    def progress(self, step: str) -> None:
        self.status = activity().status = step
        self.show(step)

    async def project(self) -> Project:
        if self._project is None:
            async with self._opening:
                self._project = self._project or await Project.open(self.settings, self.progress)
        return self._project

    async def choice(self) -> Choice:
        """The engine in use, and why."""
        if self._choice is None:
            project = await self.project()
            async with self._building:
                if self._choice is None:
                    self._choice = await choose(project, self.pool, self.tasks, self.progress)
        return self._choice

    async def engine(self) -> Engine:
        return (await self.choice()).engine

    async def service(self, make: Callable[["Workspace"], S]) -> S:
        """This workspace's one instance of a class."""
        if make not in self._services:
            self._services[make] = make(self)
        service: S = self._services[make]
        return service

    async def library_imports(self) -> str:
        """`import Mathlib` where that is built. Elsewhere, nothing."""
        built = any(module_files((await self.project()).lean_path, "Mathlib", ".olean"))
        return "import Mathlib\n" if built else ""

    async def warm(self) -> None:
        """Does ahead of time what the first call would wait for. That call reports any failure."""
        with unasked(), suppress(LeanMcpError, ImportsFailed, Stopped, OSError):
            await (await self.engine()).warm(await self.library_imports())

    async def stay_warm(self) -> None:
        """`warm`, now and whenever the project's files change. It runs until it is cancelled."""
        await self.warm()
        scope = anyio.CancelScope()

        def changed() -> None:
            nonlocal scope
            scope.cancel()
            self.tasks.start_soon(self._rewarm, scope := anyio.CancelScope())

        if self.settings.watch:
            with suppress(LeanMcpError):
                await watch(find_root(self.settings), changed)

    async def _rewarm(self, scope: anyio.CancelScope) -> None:
        with scope, unasked(), suppress(LeanMcpError, OSError):
            await anyio.sleep(_QUIET_SECONDS)
            recent = self._choice.engine.recent() if self._choice else []
            await self.refresh()
            await (await self.engine()).rewarm(recent)

    async def source(self, path: str) -> Source:
        """The file that a call names, as it is on disk now."""
        file = (await self.project()).resolve(path)
        source = Source(normalise(self.read(file)), file, document=str(file))
        self._recent[activity().agent] = self._recent[None] = file
        return source

    def accept(self, text: str, what: str = "The code") -> str:
        """A text from a caller, as Lean reads it."""
        try:
            self._limit(len(text.encode()), what)
        except UnicodeEncodeError as error:
            raise LeanMcpError(f"{what} is not valid Unicode: {error.reason}.") from None
        return normalise(text)

    def read(self, path: Path) -> str:
        """The text of a file, with its own line ends."""
        if self._project:
            self._project.require_visible(path)
        try:
            if not path.is_file():
                raise LeanMcpError(f"There is no file {self._name(path)}.")
            self._limit(path.stat().st_size, path.name)
            data = path.read_bytes()
            text = data.decode()
        except OSError as error:
            raise LeanMcpError(f"Cannot read {self._name(path)}: {error.strerror}.") from None
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise LeanMcpError(
                f"{self._name(path)} is not UTF-8 (line {line}). Lean reads only UTF-8: save it so."
            ) from None
        self._last_read = (path, data)
        self._depend(path, data)
        return text

    def write(self, path: Path, text: str) -> None:
        """Replaces a file in one step, keeping its permissions.

        Raises `Conflict` if this is the file that was read last, and it has changed since.
        """
        self.accept(text, self._name(path))
        data = text.encode()
        read, self._last_read = self._last_read, None
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists() and not os.access(path, os.W_OK):
                raise LeanMcpError(f"{self._name(path)} is read-only.")
            with locked_folder(path.parent):
                before = on_disk(path)
                if read and read[0] == path and before not in (None, read[1]):
                    raise Conflict(f"Nothing changed: {self._name(path)} was edited meanwhile.")
                # One name for the folder, so that the next write clears what a crash has left.
                draft = path.parent / ".lean-mcp-draft"
                draft.unlink(missing_ok=True)
                try:
                    with draft.open("xb") as file:
                        file.write(data)
                        file.flush()
                        os.fsync(file.fileno())  # Else a power cut can leave an empty file.
                    with suppress(FileNotFoundError):
                        shutil.copymode(path, draft)
                    draft.replace(path)
                finally:
                    draft.unlink(missing_ok=True)
        except OSError as error:
            raise LeanMcpError(f"Cannot write {self._name(path)}: {error.strerror}.") from None
        self._depend(path, data)
        call = activity()
        call.written[path], call.finished = Write(before, data), []
        call.announce()

    def _depend(self, path: Path, data: bytes) -> None:
        activity().inputs[path] = lambda: on_disk(path) == data

    def _limit(self, size: int, what: str) -> None:
        if size > (limit := self.settings.max_file_mb) << 20:
            raise LeanMcpError(f"{what} is larger than {limit} MB (the max_file_mb setting).")

    def _name(self, path: Path) -> str:
        return self._project.display(path) if self._project else str(path)
