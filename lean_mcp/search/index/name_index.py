"""The names of all built declarations, without their statements.

They take seconds to read where the full index takes minutes. So hints can wait for all of them, and
a search can use them until the full index is built.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from cachetools import LRUCache

from lean_mcp.engine.backend import Backend
from lean_mcp.engine.background import Background
from lean_mcp.engine.operations.searching import (
    IndexedDeclaration,
    IndexNames,
    ModuleNames,
    ModuleRecord,
)
from lean_mcp.project.project import Project
from lean_mcp.search.index.catalog import Catalog
from lean_mcp.search.index.compiled_modules import (
    Library,
    Module,
    digest,
    libraries,
    stamped_modules,
)
from lean_mcp.search.index.library_index import LibraryIndex
from lean_mcp.search.index.module_records import index_folder, prune
from lean_mcp.search.index.reader import Reader

_BATCH = 500


class NameIndex:
    def __init__(self, project: Project, backend: Backend, tasks: Background) -> None:
        self._project = project
        self._backend = backend
        self._tasks = tasks
        self._folder = index_folder(project.settings.cache_dir, backend.name) / "names"
        self._open: dict[Library, dict[Path, LibraryIndex]] = {}
        self._seen: LRUCache[Hashable, bool] = LRUCache(64)
        self._updating = anyio.Lock()

    async def catalog(self, version: Hashable) -> Catalog | None:
        """All that is built now, or None if it could not be read.

        Dependencies are looked at again only for a `version` that was not seen before.
        """
        done, made = anyio.Event(), []

        # A task of its own, so that a caller who gives up does not undo the work.
        async def update() -> None:
            try:
                made.append(await self._catalog(version))
            finally:
                done.set()

        self._tasks.start(update)
        await done.wait()
        return made[0] if made else None

    async def indexes(self, library: Library) -> list[LibraryIndex]:
        """The library as it is built now."""
        async with self._updating:
            githash = self._project.toolchain.githash
            groups = await run_sync(self._listed, library, githash, abandon_on_cancel=True)
            was = self._open.get(library, {})
            self._open[library] = {
                path: was[path] if path in was else await self._index(path, modules)
                for path, modules in groups.items()
            }
            for path in was.keys() - groups.keys():
                with suppress(OSError):
                    path.unlink()
            return list(self._open[library].values())

    async def _catalog(self, version: Hashable) -> Catalog:
        indexes: list[LibraryIndex] = []
        own: list[LibraryIndex] = []
        for library in libraries(self._project):
            settled = bool(library.root) or (version in self._seen and not library.own)
            if not (settled and library in self._open):
                await self.indexes(library)
            indexes += self._open[library].values()
            own += self._open[library].values() if library.own else ()
        self._seen[version] = True
        return Catalog(indexes, own)

    def _listed(self, library: Library, githash: str) -> dict[Path, list[Module]]:
        modules = stamped_modules(library, githash)
        # A large project has an index for each folder, so a rebuilt module costs only that one.
        depth = 2 if library.own and len(modules) > _BATCH else 0
        groups = (list(g) for _, g in groupby(modules, lambda m: m.name.split(".")[:-1][:depth]))
        return {self._folder / digest([m.digest for m in group]): group for group in groups}

    async def _index(self, path: Path, modules: Sequence[Module]) -> LibraryIndex:
        if (kept := await run_sync(LibraryIndex.load, path)) is not None:
            return kept
        replies: list[ModuleNames | None] = []
        async with Reader(self._backend, self._project.settings.timeout) as reader:
            for start in range(0, len(modules), _BATCH):
                replies += await _read(reader, modules[start : start + _BATCH])
        with suppress(OSError):
            await run_sync(prune, self._folder)
        return await run_sync(
            LibraryIndex.build, _records(modules, replies), path, abandon_on_cancel=True
        )


async def _read(reader: Reader, modules: Sequence[Module]) -> list[ModuleNames | None]:
    """In halves, if a damaged file ends the reader."""
    if reply := await reader.ask(IndexNames([m.olean for m in modules])):
        return reply.modules
    if half := len(modules) // 2:
        return await _read(reader, modules[:half]) + await _read(reader, modules[half:])
    return [None]


def _records(
    modules: Sequence[Module], replies: Sequence[ModuleNames | None]
) -> Iterator[tuple[str, ModuleRecord]]:
    for module, reply in zip(modules, replies, strict=True):
        if reply:
            old = set(reply.deprecated)
            rows = [IndexedDeclaration(name, 0, "", name in old, "", "") for name in reply.names]
            yield module.name, ModuleRecord(rows, [], reply.tactics)
