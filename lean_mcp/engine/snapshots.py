"""Decides when a worker saves its imports or a document, and which snapshot it may start from.

`docs/internals/snapshots.md` gives the rules. A snapshot only ever saves time: whatever goes wrong
with one, the worker does the work itself.
"""

import hashlib
import logging
import os
import secrets
import shutil
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import anyio
from anyio.to_thread import run_sync
from cachetools import TTLCache
from msgspec import msgpack
from xxhash import xxh3_128_hexdigest

from lean_mcp.engine.background import Background
from lean_mcp.engine.operations.request import R, Request, WorkerFailure
from lean_mcp.engine.operations.saving import RestoreDocument, RestoreImports, SaveSnapshot
from lean_mcp.engine.parts import SNAPSHOTS, SOURCES, Part, PartMissing
from lean_mcp.engine.pool import Pool, Pooled
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.snapshot_store import Label, Snapshot, SnapshotStore
from lean_mcp.project.header import Header
from lean_mcp.project.lake import Setup
from lean_mcp.project.project import Project
from lean_mcp.system import posix
from lean_mcp.system.process import ChildDied
from lean_mcp.system.stamps import signature

SLOW_DOCUMENT_SECONDS = 2.0
"""A document is saved when this much work on it would be lost."""
SLOW_IMPORT_SECONDS = 1.0
MANY_MODULES = 100
"""Imports are saved for their own sake if they are slow, with this many outside the toolchain."""
IDLE_SECONDS = 1.0
PAUSE_SECONDS = 60.0
"""Between two saves of a document, and between a build of the imports and their save."""

_SAVE_SECONDS = 600
_POLL_SECONDS = 0.1
_CLOCK_LAG_NS = 10_000_000
_FREE_DISK_BYTES = 2 << 30
_BYTES_FOR_AN_OBJECT = 200
_MB = 1 << 20
_BYTES_IN_A_SECOND = 250_000
"""Roughly how much of a compiled file a second of elaboration makes."""

logger = logging.getLogger(__name__)


class _Worker(Pooled, Protocol):
    idle_since: float
    """Infinite during a call."""

    async def ask(self, request: Request[R]) -> R: ...


class Snapshots:
    """What the workers of one project share."""

    def __init__(
        self,
        project: Project,
        pool: Pool,
        tasks: Background,
        program: Path,
        libraries: Callable[[Part], Awaitable[object]],
    ) -> None:
        """`program` is the worker's executable, and `libraries` waits for the build of a part."""
        settings = project.settings
        self.store = SnapshotStore(settings.cache_dir / "snapshots", settings.snapshot_mb * _MB)
        self.toolchain_files = f"{project.toolchain.lib_dir}{os.sep}"
        self.tasks = tasks
        self.libraries = libraries
        self.saving = anyio.Lock()
        self.just_saved: TTLCache[str, None] = TTLCache(1024, PAUSE_SECONDS)
        self.failed: set[str] = set()
        """The checksums of snapshots that a worker did not survive, in case they stay on disk."""
        self._settings = settings
        self._pool = pool
        part = [SOURCES / "Parts/Snapshots.lean", *sorted(SOURCES.glob("Parts/Snapshots/*.lean"))]
        self._key = _digest(
            (project.root, project.sandbox_name, settings.sandbox_read, project.toolchain),
            (program, _identity([str(program)]), [file.read_bytes() for file in part]),
        )

    def of(self, worker: _Worker, header: Header, setup: Setup) -> "WorkerSnapshots | None":
        """None for imports that a snapshot cannot stand for. A native library has hidden state."""
        if not self._settings.snapshot_mb or setup.artifacts or setup.plugins or setup.dynlibs:
            return None
        key = _digest(self._key, header, setup.options, setup.lean_path)
        return WorkerSnapshots(self, worker, key, setup.lean_path)

    def room_for_objects(self, worker: _Worker) -> int:
        """How many a fork can write within the limits on memory. It counts as a second worker."""
        own = worker.child.memory()
        used = sum(process.memory for process in (*self._pool.workers(), *self._pool.judges()))
        limit = self._settings.worker_memory_mb * _MB * 3 // 4
        return max(0, min(limit - own, self._pool.budget - used) - own) // _BYTES_FOR_AN_OBJECT


@dataclass
class _Unsaved:
    key: str
    seconds: float = 0.0


class WorkerSnapshots:
    """The snapshots of one worker, from before it has imported."""

    def __init__(
        self, shared: Snapshots, worker: _Worker, key: str, lean_path: Sequence[Path]
    ) -> None:
        self._shared, self._store = shared, shared.store
        self._worker = worker
        self._key = key
        self._lean_path = lean_path
        self._files: list[str] = []
        self._as_mapped: str | None = None
        """The identity of the files outside the toolchain. None if it is not known."""
        self._identity: str | None = None
        """With that of the toolchain's files, which takes longer and is often not needed."""
        self._header: str | None = None
        """The checksum of the snapshot that the imports came from."""
        self._loaded: list[Snapshot] = []
        self._began_ns = 0
        self._import_seconds = self._cpu_seconds = 0.0
        self._built = 0.0
        """When the last of the imports was built."""
        self._header_wanted = False
        self._unsaved: dict[str, _Unsaved] = {}
        self._watching = False

    async def restore_imports(self) -> bool:
        """Whether the worker has its imports now. If not, import them and call `note_import`."""
        async with self._borrowed(self._key) as snapshot:
            if snapshot and await self._restore_imports(snapshot):
                return True
        self._began_ns = time.time_ns()
        return False

    async def note_import(self, files: list[str]) -> None:
        """`files` is what the worker has mapped. A Lean that has no snapshots lists none."""
        if not files:
            return
        self._files = files
        self._import_seconds = self._cpu_since()
        outside = self._outside(files)
        found = await run_sync(lambda: [signature(file) for file in outside])
        # A file that changed during the import may not be the one that was mapped.
        if any(entry and entry[0] > self._began_ns - _CLOCK_LAG_NS for entry in found):
            return
        self._as_mapped = _identity_of(outside, found)
        self._built = min(time.time(), max((e[1] for e in found if e), default=0) / 1e9)
        modules = sum(file.endswith(".olean") for file in outside)
        slow = self._import_seconds >= SLOW_IMPORT_SECONDS
        self._header_wanted = slow and modules >= MANY_MODULES
        self._watch()

    async def restore_document(self, name: str, module: str, reuse: bool) -> str | None:
        """The text that the worker now holds under this name, if there is a snapshot of one."""
        key = self._document_key(name, module, reuse)
        async with self._borrowed(key) as snapshot:
            if not snapshot or snapshot.label.header not in (None, self._header):
                return None
            self._identity = self._identity or await run_sync(self._present_identity)
            if snapshot.label.identity != self._identity:
                return None
            self._loaded.append(snapshot)
            try:
                request = RestoreDocument(str(snapshot.path), name, snapshot.checksum)
                return (await self._worker.ask(request)).text
            except PartMissing:
                return None
            except WorkerFailure:
                self._reject(snapshot)
                return None

    def note_work(self, name: str, module: str, reuse: bool, seconds: float) -> None:
        """A call has spent this long on a file's document. Waiting for a core does not count."""
        if self._as_mapped is None or seconds < SLOW_DOCUMENT_SECONDS / 100:
            return
        unsaved = self._unsaved.setdefault(name, _Unsaved(self._document_key(name, module, reuse)))
        unsaved.seconds += min(seconds, self._cpu_since())
        self._watch()

    def note_replay(self, name: str, module: str, reuse: bool, olean: str) -> None:
        """A document that was replayed has been edited. That was quick, but after a restart Lake
        cannot vouch for its old build, so all its proofs would run. Their size stands for that."""
        if self._as_mapped is not None and (found := signature(olean)):
            key = self._document_key(name, module, reuse)
            self._unsaved.setdefault(name, _Unsaved(key)).seconds += found[2] / _BYTES_IN_A_SECOND
            self._watch()

    def note_death(self, death: ChildDied) -> None:
        """After a crash that a snapshot may have caused, the call starts again without it."""
        if self._loaded and death.code and not posix.is_kill(death.code):
            self._abandon()

    async def _restore_imports(self, snapshot: Snapshot) -> bool:
        label = snapshot.label
        as_mapped, identity = await run_sync(self._identities, label.files)
        if identity != label.identity:
            self._store.discard(self._key)
            return False
        self._loaded.append(snapshot)
        try:
            await self._worker.ask(RestoreImports(str(snapshot.path), label.files))
            if await run_sync(_identity, self._outside(label.files)) != as_mapped:
                raise WorkerFailure("the imports have changed")
        except PartMissing:
            self._loaded.clear()
            return False
        except (WorkerFailure, Stopped) as failure:
            if not self._worker.child.killed_from_outside:
                self._abandon()
            raise Stopped(
                "crash", f"Lean could not load a snapshot: {failure}", loading=True
            ) from None
        self._files, self._header = label.files, snapshot.checksum
        self._as_mapped, self._identity = as_mapped, identity
        return True

    @asynccontextmanager
    async def _borrowed(self, key: str) -> AsyncIterator[Snapshot | None]:
        """The worker can read it only during the block, in which it runs no text."""
        snapshot = None
        try:
            if self._store.has(key):
                snapshot = await run_sync(self._store.lend, key, self._worker.child.scratch)
            yield None if snapshot and snapshot.checksum in self._shared.failed else snapshot
        finally:
            if snapshot:
                with suppress(OSError):
                    snapshot.path.unlink()

    def _reject(self, snapshot: Snapshot) -> None:
        self._shared.failed.add(snapshot.checksum)
        self._store.discard(snapshot.label.key)

    def _abandon(self) -> None:
        while self._loaded:
            self._reject(self._loaded.pop())
        self._worker.child.kill_for_retry()

    def _document_key(self, name: str, module: str, reuse: bool) -> str:
        return _digest(self._key, name, module, reuse)

    def _cpu_since(self) -> float:
        """The worker's CPU time since this was last asked."""
        before, self._cpu_seconds = self._cpu_seconds, posix.cpu_seconds(self._worker.child.pid)
        return max(0.0, self._cpu_seconds - before)

    def _outside(self, files: Sequence[str]) -> list[str]:
        """The files that are not the toolchain's, and the places that would hide one of `files`."""
        folders = [f"{folder}{os.sep}" for folder in self._lean_path]
        toolchain = self._shared.toolchain_files
        hiding: dict[str, None] = {}
        last = "\0"
        for file in files:
            if file.startswith(last):
                continue
            for position, folder in enumerate([*folders, toolchain]):
                if file.startswith(folder):
                    root = file.removeprefix(folder).partition(os.sep)[0].partition(".olean")[0]
                    last = f"{folder}{root}{os.sep}"
                    places = (f"{earlier}{root}" for earlier in folders[:position])
                    hiding |= {place + end: None for place in places for end in ("", ".olean")}
                    break
        return [*(file for file in files if not file.startswith(toolchain)), *hiding]

    def _identities(self, files: Sequence[str]) -> tuple[str, str]:
        """Of the files outside the toolchain, and of all."""
        outside = _identity(self._outside(files))
        inside = [file for file in files if file.startswith(self._shared.toolchain_files)]
        return outside, _digest(outside, _identity(inside))

    def _present_identity(self) -> str | None:
        """None if the files on disk are no longer those that the worker has mapped."""
        outside, identity = self._identities(self._files)
        return identity if outside == self._as_mapped else None

    def _slow_documents(self) -> list[str]:
        """Without a header snapshot, saving a document means saving the imports again."""
        enough = SLOW_DOCUMENT_SECONDS * max(1, self._import_seconds / 2)
        held = self._worker.documents
        return [n for n, work in self._unsaved.items() if work.seconds >= enough and n in held]

    def _has_work(self) -> bool:
        usable = self._worker.child.alive and not self._worker.retired
        return usable and (self._header_wanted or bool(self._slow_documents()))

    def _watch(self) -> None:
        if not self._watching and self._has_work():
            self._watching = True
            self._shared.tasks.start(self._save_when_idle)

    async def _save_when_idle(self) -> None:
        """After an error of the part or the worker, it is not started again."""
        while self._has_work():
            await anyio.sleep(_POLL_SECONDS)
            if self._is_idle():
                await self._shared.libraries(SNAPSHOTS)
                async with self._shared.saving:
                    await self._save_next()
        self._watching = False

    def _is_idle(self) -> bool:
        return anyio.current_time() - self._worker.idle_since >= IDLE_SECONDS

    async def _save_next(self) -> None:
        if not (self._is_idle() and self._has_work()):
            return
        for name in self._slow_documents():
            if (key := self._unsaved[name].key) not in self._shared.just_saved:
                del self._unsaved[name]
                await self._save(name, key)
                self._shared.just_saved[key] = None
                self._header_wanted = self._header is None
                return
        if self._header_wanted and time.time() - self._built >= PAUSE_SECONDS:
            self._header_wanted = False
            if not self._store.has(self._key):
                await self._save(None, self._key)

    async def _save(self, name: str | None, key: str) -> None:
        child = self._worker.child
        file = child.scratch / secrets.token_hex(8)
        try:
            if (identity := await run_sync(self._present_identity)) is None:
                raise OSError("the imports have changed")
            if shutil.disk_usage(child.scratch).free < _FREE_DISK_BYTES:
                raise OSError("the disk is nearly full")
            await self._write(file, name)
            if child.outdated:
                raise OSError("the worker may have read a file that is now secret")
            label = Label(key, identity, [] if name else self._files, self._header)
            self._store.touch(self._key)
            await run_sync(self._store.add, file, label)
        except OSError as error:
            logger.debug("No snapshot of %s: %s", name or "the imports", error)
        finally:
            with suppress(OSError):
                for left in child.scratch.glob(f"{file.name}*"):
                    left.unlink()

    async def _write(self, file: Path, name: str | None) -> None:
        objects = self._shared.room_for_objects(self._worker)
        await self._worker.ask(SaveSnapshot(str(file), name, objects, _SAVE_SECONDS))
        with anyio.move_on_after(_SAVE_SECONDS):
            while self._worker.child.alive and not os.path.lexists(f"{file}.ended"):
                await anyio.sleep(_POLL_SECONDS)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _identity(files: Sequence[str]) -> str:
    return _identity_of(files, map(signature, files))


def _identity_of(files: Sequence[str], found: Iterable[tuple[int, ...] | None]) -> str:
    """It leaves out the change time, which a new hard link moves."""
    names = os.fsencode("\0".join(files))
    return xxh3_128_hexdigest(names + msgpack.encode([entry and entry[1:] for entry in found]))
