"""Keeps a project's shelves up to date, in the background and at low priority.

Under `cache_dir/index`, a module's record is named by the hash of its content and a shelf by the
hashes of its modules, so projects share both, and a stopped build loses at most one step.
"""

import logging
import os
import sys
import time
import zipfile
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
import orjson
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync
from cachetools import LRUCache

from lean_mcp.engine.activity import ACTIVITY, Activity
from lean_mcp.engine.engine import Engine
from lean_mcp.engine.report import Stopped
from lean_mcp.engine.source import Source
from lean_mcp.engine.worker import Worker, WorkerFailure
from lean_mcp.errors import LeanMcpError
from lean_mcp.project import posix
from lean_mcp.project.locks import locked
from lean_mcp.project.process import run
from lean_mcp.project.project import Project
from lean_mcp.project.supervisor import Launch
from lean_mcp.search.libraries import Library, Module, digest, libraries, modules_of
from lean_mcp.search.records import save_record
from lean_mcp.search.shelf import NICENESS, Shelf

logger = logging.getLogger(__name__)

# Raise it when records or shelves change their content.
_FORMAT = "1"
_RECHECK_SECONDS = 30
_KEEP_UNUSED_SECONDS = 30 * 24 * 3600

Meter = Callable[[int, int], None]
"""Hears how many modules are done, and how many there are."""


class Index:
    def __init__(self, project: Project, engine: Engine, tasks: TaskGroup) -> None:
        self._engine = engine
        self._project = project
        self._tasks = tasks
        # The language server's records hold less, and must never be taken for the worker's.
        kind = _FORMAT if engine.name == "worker" else f"{_FORMAT}-{engine.name}"
        self._folder = project.settings.cache_dir / "index" / kind
        self._open: dict[Library, tuple[Path, Shelf]] = {}
        self._seen: LRUCache[Hashable, bool] = LRUCache(64)
        self._unreadable: set[str] = set()
        self._skipped: dict[Library, list[str]] = {}
        self._failure = ""
        self._done = self._total = self._read_count = 0
        self._checked = -float("inf")
        self._running = self._again = False
        self._behind = False
        """It is known, or likely, that the shelves lack something."""
        self._patience = 0.0
        self._stepped = anyio.Event()

    @property
    def shelves(self) -> list[Shelf]:
        """What is open now."""
        return [shelf for _, shelf in self._open.values()]

    @property
    def own(self) -> list[Shelf]:
        return [shelf for library, (_, shelf) in self._open.items() if library.own]

    @property
    def notes(self) -> list[str]:
        notes = [f"Partial: {self._failure}"] if self._failure else []
        if self._behind:
            count = f" ({self._done} of {self._total} modules)" if self._done < self._total else ""
            notes.append(f"Partial: the index is still being built{count}. Ask again soon.")
        if skipped := [name for names in self._skipped.values() for name in names]:
            notes.append(f"Not searched, since Lean cannot read them: {', '.join(skipped[:8])}.")
        return notes

    def refresh(self, *versions: Hashable) -> None:
        """Starts an update if one is due. A version not seen before may mean new modules."""
        new = [version for version in versions if not self._seen.get(version)]
        self._seen.update(dict.fromkeys(new, True))
        if (new or not self._open) and not self._behind:
            self._behind = True
            self._patience = anyio.current_time() + self._project.settings.index_wait
        if self._running:
            self._again |= bool(new)
        elif self._behind or time.monotonic() > self._checked + _RECHECK_SECONDS:
            self._running = True
            self._tasks.start_soon(self._keep_up)

    async def settle(self) -> None:
        """Waits for the first shelf, and for the others until the update has had `index_wait`."""
        while self._behind and not self._open:
            await self._stepped.wait()
        with anyio.CancelScope(deadline=self._patience):
            while self._behind:
                await self._stepped.wait()

    async def update(self, meter: Meter = lambda done, total: None) -> int:
        """Brings every shelf up to date, and says how many modules Lean had to read."""
        before = self._read_count
        try:
            await self._update(meter)
        except OSError as error:
            raise LeanMcpError(f"Cannot keep the index in {self._folder}: {error}") from error
        return self._read_count - before

    async def _keep_up(self) -> None:
        ACTIVITY.set(Activity())
        self._again = True
        try:
            while self._again:
                self._again = False
                await self.update()
            self._failure = ""
        except LeanMcpError as error:
            self._failure = str(error)
        except Exception as error:  # Nobody waits on this task, and it must not end the server.
            logger.exception("Indexing failed")
            self._failure = f"lean-mcp has a bug, and the index is not up to date: {error!r}"
        finally:
            self._running = self._behind = False
            self._checked = time.monotonic()
            self._step()

    def _step(self) -> None:
        self._stepped.set()
        self._stepped = anyio.Event()

    async def _update(self, meter: Meter) -> None:
        githash, memos = self._project.toolchain.githash, self._folder / "hashes"
        listed = {
            library: await run_sync(modules_of, library, githash, memos, abandon_on_cancel=True)
            for library in libraries(self._project)
        }
        self._open = {lib: entry for lib, entry in self._open.items() if listed.get(lib)}
        self._done, self._total = 0, sum(map(len, listed.values()))

        def advance(count: int) -> None:
            self._done += count
            meter(self._done, self._total)

        missing = []
        changed = False
        for library, modules in listed.items():
            was = self._open.get(library)
            if not modules or await self._load(library, modules):
                advance(len(modules))
                changed |= self._open.get(library) is not was
            else:
                missing.append(library)
        if changed:
            await self._publish()
        for library in missing:
            self._behind |= self._running
            await self._build(library, listed[library], advance)
            await self._publish()
        if missing:
            await run_sync(_prune, self._folder)

    async def _publish(self) -> None:
        shelves = self.shelves
        for shelf in shelves:
            await run_sync(shelf.credit, shelves)
        self._step()

    def _shelf_path(self, modules: Sequence[Module]) -> Path:
        readable = [(m.name, m.digest) for m in modules if m.digest not in self._unreadable]
        return self._folder / "shelves" / digest(readable)

    def _record_path(self, module: Module) -> Path:
        return self._folder / "records" / module.digest

    async def _load(self, library: Library, modules: Sequence[Module]) -> bool:
        path = self._shelf_path(modules)
        previous = self._open[library][0] if library in self._open else None
        self._skipped[library] = [m.name for m in modules if m.digest in self._unreadable]
        if path == previous:
            return True
        try:
            self._open[library] = (path, await run_sync(Shelf.load, path))
        except FileNotFoundError:
            return False
        except (zipfile.BadZipFile, EOFError, ValueError):  # Damaged from outside.
            path.unlink(missing_ok=True)
            return False
        with suppress(OSError):
            os.utime(path)
            if previous and library.own:
                previous.unlink()
        return True

    async def _build(
        self, library: Library, modules: Sequence[Module], advance: Callable[[int], None]
    ) -> None:
        lock = self._folder / "locks" / digest(str(library.folder), library.root)
        async with locked(lock, lambda: None):
            if await self._load(library, modules):  # Another process has just built it.
                advance(len(modules))
                return
            unread = [module for module in modules if not self._record_path(module).exists()]
            advance(len(modules) - len(unread))
            await self._read(unread, advance)
            modules = [
                m for m in modules if m.digest in self._unreadable or self._record_path(m).exists()
            ]
            await self._bind(modules)
            await self._load(library, modules)

    async def _read(self, modules: Sequence[Module], advance: Callable[[int], None]) -> None:
        reader: Worker | None = None
        try:
            for module in modules:
                if reader is None or not reader.child.alive:
                    reader = await self._reader()
                try:
                    request = {"op": "index", "olean": module.olean}
                    reply = await reader.call(request, Source(""), self._project.settings.timeout)
                except WorkerFailure:
                    reply = None
                except Stopped:
                    await reader.child.aclose()
                    reply = None
                if not module.unchanged:  # The reply may not be of the content that was hashed.
                    self._again = True
                elif reply is None:
                    self._unreadable.add(module.digest)
                else:
                    await run_sync(save_record, self._record_path(module), reply)
                    self._read_count += 1
                advance(1)
        finally:
            if reader is not None:
                with anyio.CancelScope(shield=True):
                    await reader.child.aclose()

    async def _reader(self) -> Worker:
        reader = await self._engine.spawn()
        posix.lower_priority(reader.child.pid, NICENESS)
        return reader

    async def _bind(self, modules: Sequence[Module]) -> None:
        records = [
            (module.name, str(self._record_path(module)))
            for module in modules
            if module.digest not in self._unreadable
        ]
        command = [sys.executable, "-m", "lean_mcp.search.shelf", str(self._shelf_path(modules))]
        # `-m` looks in the working folder first, so that must be ours and never the project's.
        home = Path(__file__).parents[2]
        launch = Launch(command, home, os.environ, self._project.settings.cache_dir)
        result = await run(launch, stdin=orjson.dumps(records))
        if result.code != 0:
            raise LeanMcpError(f"Building the index failed: {result.log[-200:] or result.fate}")


def _prune(folder: Path) -> None:
    for kind in ("records", "shelves", "hashes"):
        for file in folder.glob(f"{kind}/*"):
            with suppress(FileNotFoundError):
                if time.time() - file.stat().st_mtime > _KEEP_UNUSED_SECONDS:
                    file.unlink()
