"""Keeps a project's indexes up to date, in the background and at low priority.

Under `cache_dir/index`, a module's record is named by the hash of its content and a library's
index (in `shelves`) by the hashes of its modules. So projects share both, and a stopped build loses
at most one step. Until an index is whole, searches have all of its names, and the modules that were
read so far.
"""

import logging
import os
import sys
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
import orjson
from anyio.to_thread import run_sync
from cachetools import LRUCache

from lean_mcp.engine.backend import Backend
from lean_mcp.engine.background import Background
from lean_mcp.engine.operations.searching import IndexModule
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.project import Project
from lean_mcp.search.index.compiled_modules import Library, Module, digest, libraries, modules_of
from lean_mcp.search.index.index_arrays import NICENESS
from lean_mcp.search.index.library_index import LibraryIndex
from lean_mcp.search.index.module_records import index_folder, prune, save_record
from lean_mcp.search.index.name_index import NameIndex
from lean_mcp.search.index.reader import Reader
from lean_mcp.settings import Settings
from lean_mcp.system.locks import locked
from lean_mcp.system.process import run
from lean_mcp.system.supervisor import Launch

logger = logging.getLogger(__name__)

_RECHECK_SECONDS = 30
# How long a library is read before what it has so far is opened. Each later part has twice as long.
_FIRST_PART_SECONDS = 2
_LONGEST_PART_SECONDS = 16

OnProgress = Callable[[int, int], None]
"""Hears how many modules are done, and how many there are."""


class Indexer:
    def __init__(
        self, project: Project, backend: Backend, tasks: Background, names: NameIndex | None = None
    ) -> None:
        """Without `names`, a library is opened only when it is whole."""
        self._names = names
        self._backend = backend
        self._project = project
        self._tasks = tasks
        self._folder = index_folder(project.settings.cache_dir, backend.name)
        self._open: dict[Library, tuple[Path, LibraryIndex]] = {}
        self._partial: dict[Library, list[LibraryIndex]] = {}
        """What stands in for the libraries that are not open yet."""
        self._seen: LRUCache[Hashable, bool] = LRUCache(64)
        self._unreadable: set[str] = set()
        self._skipped: dict[Library, list[str]] = {}
        self._failure = ""
        self._done = self._total = self._read_count = 0
        self._checked = -float("inf")
        self._running = self._again = False
        self._behind = False
        """It is known, or likely, that the indexes lack something."""
        self._deadline = 0.0
        self._stepped = anyio.Event()

    @property
    def indexes(self) -> list[LibraryIndex]:
        """What is open now."""
        return [index for _, index in self._indexes()]

    @property
    def own(self) -> list[LibraryIndex]:
        return [index for library, index in self._indexes() if library.own]

    @property
    def files(self) -> dict[LibraryIndex, Path]:
        """The whole indexes that have declarations, with their files. The project's come first."""
        whole = sorted(
            self._whole().items(), key=lambda item: (not item[0].own, bool(item[0].root))
        )
        return {index: path for _, (path, index) in whole if len(index)}

    def _whole(self) -> dict[Library, tuple[Path, LibraryIndex]]:
        return dict(self._open)

    def _indexes(self) -> list[tuple[Library, LibraryIndex]]:
        whole = [(library, index) for library, (_, index) in self._whole().items()]
        return whole + [(lib, index) for lib, parts in self._partial.items() for index in parts]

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
            self._deadline = anyio.current_time() + self._project.settings.index_wait
        if self._running:
            self._again |= bool(new)
        elif self._behind or time.monotonic() > self._checked + _RECHECK_SECONDS:
            self._running = True
            self._tasks.start(self._keep_up)

    async def wait_until_usable(self) -> None:
        """Waits for the names of `Init`, and for more until the update has had `index_wait`."""
        while self._behind and not self.indexes:
            await self._stepped.wait()
        with anyio.CancelScope(deadline=self._deadline):
            while self._behind:
                await self._stepped.wait()

    async def update(self, on_progress: OnProgress = lambda done, total: None) -> int:
        """Brings every index up to date, and says how many modules Lean had to read."""
        before = self._read_count
        try:
            await self._update(on_progress)
        except OSError as error:
            raise LeanMcpError(f"Cannot keep the index in {self._folder}: {error}") from error
        return self._read_count - before

    async def _keep_up(self) -> None:
        self._again = True
        try:
            while self._again:
                self._again = False
                await self.update()
            self._failure = ""
        except LeanMcpError as error:
            self._failure = str(error)
        except Exception as error:  # Searches must say that the index is behind.
            logger.exception("Indexing failed")
            self._failure = f"lean-mcp has a bug, and the index is not up to date: {error!r}"
        finally:
            self._running = self._behind = False
            self._checked = time.monotonic()
            self._step()

    def _step(self) -> None:
        self._stepped.set()
        self._stepped = anyio.Event()

    async def _update(self, on_progress: OnProgress) -> None:
        githash, memos = self._project.toolchain.githash, self._folder / "hashes"
        listed: dict[Library, list[Module]] = {}
        missing = []
        changed = False
        for library in libraries(self._project):
            modules = await run_sync(modules_of, library, githash, memos, abandon_on_cancel=True)
            listed[library], was = modules, self._open.get(library)
            if not modules or await self._load(library, modules):
                changed |= self._open.get(library) is not was
            else:
                missing.append(library)
                self._behind |= self._running
                if self._names and library not in self._open:
                    self._partial[library] = await self._names.indexes(library)
            self._step()
        self._open = {lib: entry for lib, entry in self._open.items() if listed.get(lib)}
        self._partial = {lib: parts for lib, parts in self._partial.items() if lib in missing}
        self._done, self._total = 0, sum(map(len, listed.values()))

        def advance(count: int) -> None:
            self._done += count
            on_progress(self._done, self._total)

        advance(self._total - sum(len(listed[library]) for library in missing))
        if changed:
            await self._publish()
        for library in missing:
            await self._build(library, listed[library], advance)
            await self._publish()
        for kind in ("records", "shelves", "hashes", "names") if missing else ():
            # In every format, so that the files of an older release go too.
            for folder in self._folder.parent.glob(f"*/{kind}"):
                await run_sync(prune, folder)

    async def _publish(self) -> None:
        indexes = self.indexes
        # Hints share the indexes of names, and must not depend on how far this update has got.
        for _, index in self._whole().values():
            await run_sync(index.count_uses, indexes)
        self._step()

    def _index_path(self, modules: Sequence[Module]) -> Path:
        readable = [(m.name, m.digest) for m in modules if m.digest not in self._unreadable]
        return self._folder / "shelves" / digest(readable)

    def _record_path(self, module: Module) -> Path:
        return self._folder / "records" / module.digest

    def _recorded(self, modules: Sequence[Module]) -> list[Module]:
        return [module for module in modules if self._record_path(module).exists()]

    async def _load(self, library: Library, modules: Sequence[Module]) -> bool:
        path = self._index_path(modules)
        previous = self._open[library][0] if library in self._open else None
        self._skipped[library] = [m.name for m in modules if m.digest in self._unreadable]
        if path == previous:
            return True
        if (index := await run_sync(LibraryIndex.load, path)) is None:
            return False
        self._open[library] = (path, index)
        self._partial.pop(library, None)
        if previous and library.own:
            with suppress(OSError):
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
            await self._read(library, modules, advance)
            had = {*await run_sync(self._recorded, modules)}
            modules = [m for m in modules if m.digest in self._unreadable or m in had]
            await self._write_index(modules)
            await self._load(library, modules)

    async def _read(
        self, library: Library, modules: Sequence[Module], advance: Callable[[int], None]
    ) -> None:
        fresh = await run_sync(self._recorded, modules)
        advance(len(fresh))
        had = set(fresh)
        seconds = _FIRST_PART_SECONDS
        due = time.monotonic() + seconds
        async with Reader(self._backend, self._project.settings.timeout, NICENESS) as reader:
            for module in (module for module in modules if module not in had):
                if fresh and library in self._partial and time.monotonic() >= due:
                    await self._open_part(library, fresh)
                    fresh, seconds = [], min(2 * seconds, _LONGEST_PART_SECONDS)
                    due = time.monotonic() + seconds
                reply = await reader.ask(IndexModule(module.olean))
                if not module.unchanged:  # The reply may not be of the content that was listed.
                    self._again = True
                elif reply is None:
                    self._unreadable.add(module.digest)
                else:
                    await run_sync(save_record, self._record_path(module), reply)
                    self._read_count += 1
                    fresh.append(module)
                advance(1)

    async def _open_part(self, library: Library, modules: Sequence[Module]) -> None:
        path = await self._write_index(modules)
        if (index := await run_sync(LibraryIndex.load, path)) is not None:
            self._partial[library] = [*self._partial[library], index]
            path.unlink(missing_ok=True)
            await self._publish()

    async def _write_index(self, modules: Sequence[Module]) -> Path:
        path = self._index_path(modules)
        readable = [module for module in modules if module.digest not in self._unreadable]
        records = await run_sync(lambda: [(m.name, str(self._record_path(m))) for m in readable])
        settings = self._project.settings
        await run_builder("index_arrays", [path], settings, stdin=orjson.dumps(records))
        return path


async def run_builder(
    module: str,
    files: Sequence[Path],
    settings: Settings,
    *,
    stdin: bytes = b"",
    on_line: Callable[[str], None] | None = None,
) -> None:
    """Runs a module of this package as a program."""
    command = [sys.executable, "-m", f"{__package__}.{module}", *map(os.path.abspath, files)]
    # `-m` looks in the working folder first, so that must be ours and never the project's.
    launch = Launch(command, Path(__file__).parents[3], os.environ, settings.cache_dir)
    result = await run(launch, stdin=stdin, on_line=on_line)
    if result.code != 0:
        raise LeanMcpError(f"Building the index failed: {result.stderr[-200:] or result.fate}")
