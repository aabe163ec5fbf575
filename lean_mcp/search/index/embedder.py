"""Loads the sentence encoder, and keeps the vectors of the open indexes up to date.

Both happen in the background, from the first search that wants them.
"""

from contextlib import suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from lean_mcp.engine.background import Background
from lean_mcp.errors import LeanMcpError
from lean_mcp.search.index.compiled_modules import digest
from lean_mcp.search.index.encoder import Encoder, load_encoder
from lean_mcp.search.index.indexer import Indexer, OnProgress, run_builder
from lean_mcp.search.index.library_index import LibraryIndex
from lean_mcp.search.index.module_records import prune
from lean_mcp.search.index.vectors import Vectors
from lean_mcp.settings import Settings
from lean_mcp.system.locks import locked

_RETRY_SECONDS = 300


class Embedder:
    def __init__(self, settings: Settings, indexer: Indexer, tasks: Background) -> None:
        self._settings = settings
        self._indexer = indexer
        self._tasks = tasks
        self._folder = settings.cache_dir / "index" / "vectors"
        self.encoder: Encoder | None = None
        self.vectors: dict[LibraryIndex, Vectors] = {}
        self._own_files: set[Path] = set()
        self._running = False
        self._failure = ""
        self._retry = -float("inf")
        self._done = self._total = 0
        self._opened: anyio.Event | None = None

    @property
    def notes(self) -> list[str]:
        if self.encoder is None:
            named = self._settings.embedding_model
            why = "the model is still loading" if named else "embedding_model is empty"
            return [f"Ranked by words alone: {self._failure or why}."]
        if self._failure:
            return [f"Only hits that share a word are found: {self._failure}."]
        # A rebuilt module's vectors take a moment, and are not worth a note.
        if self._total - self._done > 1000:
            share = f"{self._done / self._total:.0%}"
            return [f"Only hits that share a word are found until vectors are built ({share})."]
        return []

    async def refresh(self) -> None:
        """Starts an update if one is due. The first call waits `index_wait` for the model."""
        due = self.encoder is None or self.vectors.keys() != self._indexer.files.keys()
        idle = not self._running and anyio.current_time() >= self._retry
        first = self._opened is None
        if self._settings.embedding_model and due and idle:
            self._running, self._opened = True, anyio.Event()
            self._tasks.start(self._keep_up, self._opened)
            with anyio.move_on_after(self._settings.index_wait if first else 0):
                await self._opened.wait()

    async def update(self, on_progress: OnProgress = lambda done, total: None) -> None:
        """Makes the vectors that are missing. Progress is in declarations."""
        encoder = await self._open()
        for index, path in self._indexer.files.items():
            if index in self.vectors:
                continue

            def on_line(line: str, before: int = self._done) -> None:
                if line.isdigit():
                    self._done = before + int(line)
                    on_progress(self._done, self._total)

            joined = self._joined(encoder, path)
            async with locked(self._folder / "locks" / joined.name, lambda: None):
                # Another process may have just made them, or have replaced the index.
                if not await self._load(encoder, index, path) and path.exists():
                    files = [*encoder.files, path, joined]
                    await run_builder("vectors", files, self._settings, on_line=on_line)
                    await self._load(encoder, index, path)
                    for kind in ("libraries", "locks"):
                        await run_sync(prune, self._folder / kind)
            self._count()

    async def _keep_up(self, opened: anyio.Event) -> None:
        try:
            await self._open()
            self._failure = ""
            opened.set()
            await self.update()
        except (LeanMcpError, OSError) as error:
            self._failure = str(error).strip().rpartition("\n")[2]
            self._retry = anyio.current_time() + _RETRY_SECONDS
        finally:
            self._running = False
            opened.set()

    async def _open(self) -> Encoder:
        """Loads the model, and the vectors that are on disk."""
        if self.encoder is None:
            name = self._settings.embedding_model
            self.encoder = await run_sync(load_encoder, name, abandon_on_cancel=True)
        files = self._indexer.files
        self.vectors = {index: found for index, found in self.vectors.items() if index in files}
        for index, path in files.items():
            if index not in self.vectors:
                await self._load(self.encoder, index, path)
        own = {self._joined(self.encoder, files[i]) for i in self._indexer.own if i in files}
        for outdated in self._own_files - own:
            with suppress(OSError):
                outdated.unlink()
        self._own_files = own
        self._count()
        return self.encoder

    def _count(self) -> None:
        self._done = sum(map(len, self.vectors))
        self._total = sum(map(len, self._indexer.files))

    def _joined(self, encoder: Encoder, index: Path) -> Path:
        # The folder above `shelves` is named for the index's format.
        return self._folder / "libraries" / digest(encoder.identity, index.parts[-3:])

    async def _load(self, encoder: Encoder, index: LibraryIndex, path: Path) -> bool:
        found = await run_sync(Vectors.load, self._joined(encoder, path), len(index), encoder.width)
        self.vectors |= {index: found} if found else {}
        return found is not None
