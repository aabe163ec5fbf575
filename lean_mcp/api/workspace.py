"""An open project, with all that the operations share: its engine, files, store and judges."""

import itertools
import os
import sys
from collections.abc import AsyncIterator, Callable, Hashable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import Self

import anyio
from cachetools import LRUCache

from lean_mcp.api.searchers import Searchers
from lean_mcp.api.states import States
from lean_mcp.api.write_journal import WriteJournal
from lean_mcp.engine.activity import Write, activity
from lean_mcp.engine.background import Background
from lean_mcp.engine.engine import Engine
from lean_mcp.engine.judges import Judges
from lean_mcp.engine.pool import Pool
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import module_files
from lean_mcp.project.project import Project
from lean_mcp.project.root import find_root
from lean_mcp.project.toolchain import Progress
from lean_mcp.settings import Settings
from lean_mcp.store.database import Locked, Store, store_path
from lean_mcp.store.identity import attach
from lean_mcp.system.files import on_disk, write_atomically
from lean_mcp.system.locks import locked_folder
from safeverify.verdict import Verdict

_KEPT_STATEMENT_BYTES = 64 << 20


class Conflict(LeanMcpError):
    """Another process wrote a file between our read and our write. Nothing was written."""


def to_stderr(step: str) -> None:
    print(f"lean-mcp: {step}", file=sys.stderr, flush=True)


def _announce(show: Progress, step: str) -> None:
    activity().status = step
    show(step)


def _statement_size(locked: Locked) -> int:
    return min(len(locked.problem.export.data) + 20_000, _KEPT_STATEMENT_BYTES)


def _encoded(text: str | None) -> bytes | None:
    return None if text is None else text.encode()


@contextmanager
def _write_errors(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LeanMcpError(f"Cannot write {what}: {error.strerror}.") from None


class Workspace:
    """Its engine, searchers and judges start their processes when they are first used."""

    def __init__(
        self,
        project: Project,
        tasks: Background,
        pool: Pool,
        progress: Progress,
        numbers: Iterator[int],
        journal: WriteJournal,
    ) -> None:
        """Use `open`."""
        self.project = project
        self.settings = project.settings
        self.tasks = tasks
        self.pool = pool
        self.progress = progress
        """Tells the user and the running call of a step of set-up or of a build."""
        self.journal = journal
        self.engine = Engine(project, pool, tasks, progress)
        self.states = States(numbers, self.source)
        self.searchers = Searchers(project, self.engine, tasks, self.read, progress)
        self.judges = Judges(project, pool, progress)
        self.statements: LRUCache[object, Locked] = LRUCache(_KEPT_STATEMENT_BYTES, _statement_size)
        """Those that were locked for one call, and may come again."""
        self.verdicts: LRUCache[object, Verdict] = LRUCache(1024)
        """Those with no violation, by all that they rest on."""
        self.folder_verdicts: LRUCache[str, object] = LRUCache(16)
        """Those on folders, by the two builds that were compared."""
        self.warned: LRUCache[Hashable, list[Hashable]] = LRUCache(1024)
        """For an agent and a file, the warnings and sorries that it was given and still has."""
        self.rejected_code: LRUCache[tuple[str, str | None], object] = LRUCache(256)
        """What a plan last refused for each goal, so that a patch can refer to it."""
        self._store: Store | None = None
        self._recent: LRUCache[Hashable, Path] = LRUCache(1024)
        self._last_read: tuple[Path, bytes] | None = None

    @classmethod
    @asynccontextmanager
    async def open(
        cls, settings: Settings, pool: Pool | None = None, *, show: Progress = to_stderr
    ) -> AsyncIterator[Self]:
        """Finds the project, and installs its Lean if needed. No process outlives the block.

        Workspaces with the same `pool` share its limits and its queue, but no worker.
        """
        async with Background.open() as tasks:
            pool = pool or Pool(settings, tasks)
            yield await cls.create(settings, tasks, pool, show, itertools.count(1))

    @classmethod
    async def create(
        cls,
        settings: Settings,
        tasks: Background,
        pool: Pool,
        show: Progress,
        numbers: Iterator[int],
    ) -> Self:
        """One that closes with `tasks`. Its state handles get these `numbers`."""
        progress = partial(_announce, show)
        root, data = find_root(settings), settings.data_dir
        journal = WriteJournal(data.resolve() / "undo" / store_path(data, root).stem, root, show)
        journal.recover()  # The lakefile may be one of its files.
        project = await Project.open(settings, progress)
        workspace = cls(project, tasks, pool, progress, numbers, journal)
        tasks.on_close(workspace.aclose)
        return workspace

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            for part in (self.searchers, self.judges, self.engine):
                await part.aclose()
        if store := self._store:
            self._store = None
            store.close()

    @property
    def store(self) -> Store:
        """The project's problems, notes, plans and receipts. The first use creates the file."""
        root = self.project.root
        self._store = self._store or Store(store_path(self.settings.data_dir, root))
        attach(self._store, root)  # Each time, as another project may have taken this one's place.
        return self._store

    @property
    def recent(self) -> Path | None:
        """The file that the calling agent used last; for a new agent, that anyone did."""
        return self._recent.get(activity().agent) or self._recent.get(None)

    def library_imports(self) -> str:
        """`import Mathlib` where that is built. Elsewhere, nothing."""
        built = any(module_files(self.project.lean_path, "Mathlib", ".olean"))
        return "import Mathlib\n" if built else ""

    def source(self, path: str) -> Source:
        """The file that a call names, as it is on disk now."""
        file = self.project.resolve(path)
        source = Source(normalise(self.read(file)), file, document=str(file))
        self._recent[activity().agent] = self._recent[None] = file
        return source

    def accept(self, text: str, what: str = "The code") -> str:
        """A text from a caller, as Lean reads it."""
        try:
            self.project.require_size(len(text.encode()), what)
        except UnicodeEncodeError as error:
            raise LeanMcpError(f"{what} is not valid Unicode: {error.reason}.") from None
        return normalise(text)

    def read(self, path: Path) -> str:
        """The text of a file, with its own line ends."""
        self.journal.recover()
        text = self.project.read(path)
        data = text.encode()
        self._last_read = (path, data)
        self._depend(path, data)
        return text

    def read_if_there(self, path: Path) -> str | None:
        return self.read(path) if path.exists() else None

    def write(self, path: Path, text: str | None) -> None:
        """Replaces a file in one step, keeping its permissions. None removes it.

        Raises `Conflict` if this is the file that was read last, and it has changed since.
        """
        read, self._last_read = self._last_read, None
        self._write(path, text, lambda now: not read or read[0] != path or now in (None, read[1]))

    def write_together(
        self, texts: Mapping[Path, tuple[str | None, str | None]], record: Mapping[Path, Write] = {}
    ) -> None:
        """Takes each file from its first text to its second, or none of them. None is no file.

        Raises `Conflict` if one differs from its first text. `record` is a change to the undo
        records, which holds just if the others do. For one file it is made if it can be.
        """
        self._last_read = None
        if len(texts) == 1:
            [(path, (before, text))] = texts.items()
            self._write(path, text, lambda now: now == _encoded(before))
            self.journal.keep(record)
            return
        # On some disks these are one file, and one of the two edits would be lost.
        if len({str(path).casefold() for path in texts}) < len(texts):
            raise LeanMcpError("Nothing changed: two of the paths differ only in their case.")
        if clash := texts.keys() & {folder for path in texts for folder in path.parents}:
            name = self.project.display(min(clash))
            raise LeanMcpError(f"Nothing changed: {name} cannot be both a file and a folder.")
        writes = {
            path: Write(_encoded(before), self._writable(path, text))
            for path, (before, text) in texts.items()
        }
        try:
            changed = self.journal.commit({**record, **writes})
        except OSError as error:
            raise LeanMcpError(f"Nothing changed, since a write failed: {error}") from None
        if changed:
            raise self._conflict(changed)
        self._wrote(writes)

    def _write(
        self, path: Path, text: str | None, expected: Callable[[bytes | None], bool]
    ) -> None:
        data = self._writable(path, text)
        with _write_errors(self.project.display(path)):
            path.parent.mkdir(parents=True, exist_ok=True)
            with locked_folder(path.parent):
                if not expected(before := on_disk(path)):
                    raise self._conflict(path)
                if data is None:
                    path.unlink()
                else:
                    write_atomically(path, data)
        self._wrote({path: Write(before, data)})

    def _writable(self, path: Path, text: str | None) -> bytes | None:
        name = self.project.display(path)
        self.accept(text or "", name)
        with _write_errors(name):
            if path.exists() and not os.access(path, os.W_OK):
                raise LeanMcpError(f"{name} is read-only.")
        return _encoded(text)

    def _conflict(self, path: Path) -> Conflict:
        return Conflict(f"Nothing changed: {self.project.display(path)} was edited meanwhile.")

    def _wrote(self, writes: Mapping[Path, Write]) -> None:
        for path, write in writes.items():
            self._depend(path, write.after)
        call = activity()
        call.written.update(writes)
        call.finished = []
        call.announce()

    def _depend(self, path: Path, data: bytes | None) -> None:
        activity().inputs[path] = lambda: on_disk(path) == data
