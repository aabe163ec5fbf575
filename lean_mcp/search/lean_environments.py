"""A set of declarations that one warm Lean process can describe.

The index proposes names, and an environment confirms them and prints their signatures. A header's
modules are listed once for each `Setup.stamp`, and a file's own declarations once for each text.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from anyio.to_thread import run_sync
from cachetools import LRUCache

from lean_mcp.engine.engine import Engine
from lean_mcp.engine.operations.request import R, Request
from lean_mcp.engine.operations.searching import (
    DescribeImported,
    DescribeOwn,
    IndexOwn,
    ListImportedModules,
)
from lean_mcp.engine.source import Source
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress
from lean_mcp.search.hits import Hit
from lean_mcp.search.index.library_index import LibraryIndex
from lean_mcp.search.modules import canonical


@dataclass(frozen=True, eq=False)
class LeanEnvironment:
    """A source's imports or, if it has an `index`, its own declarations."""

    engine: Engine
    source: Source
    timeout: float | None
    key: Hashable
    modules: frozenset[str] = frozenset()
    index: LibraryIndex | None = None

    async def call(self, request: Request[R]) -> R:
        return await self.engine.call(request, self.source, self.timeout)

    async def describe(self, names: Sequence[str]) -> dict[str, Hit]:
        """Each of `names` that is declared here. They are names, and never run as Lean code."""
        hits = await self._describe(names, ()) if names else []
        return {name: hit for name, hit in zip(names, hits, strict=True) if hit}

    async def around(self, places: Sequence[tuple[str, int]]) -> list[Hit | None]:
        """The declaration around each (module, line). Own declarations need no module."""
        return await self._describe((), places)

    async def _describe(
        self, names: Sequence[str], places: Sequence[tuple[str, int]]
    ) -> list[Hit | None]:
        request = (DescribeImported if self.index is None else DescribeOwn)(names, places)
        return [Hit.of(found) if found else None for found in (await self.call(request)).found]


class LeanEnvironments:
    def __init__(self, project: Project, engine: Engine, progress: Progress) -> None:
        self._project = project
        self._engine = engine
        self._progress = progress
        self._modules: LRUCache[Hashable, frozenset[str]] = LRUCache(32)
        self._indexes: LRUCache[Hashable, LibraryIndex] = LRUCache(32)

    async def imports(self, source: Source, timeout: float | None) -> LeanEnvironment:
        key = await self._imports_key(source)
        if (modules := self._modules.get(key)) is None:
            reply = await self._engine.call(ListImportedModules(), source, timeout)
            modules = self._modules[key] = frozenset(map(canonical, reply.modules))
        return LeanEnvironment(self._engine, source, timeout, key, modules)

    async def own(self, source: Source, timeout: float | None) -> LeanEnvironment:
        key = (await self._imports_key(source), source.path, source.text)
        if (index := self._indexes.get(key)) is None:
            reply = await self._engine.call(IndexOwn(), source, timeout)
            index = self._indexes[key] = await run_sync(LibraryIndex.build, [(reply.module, reply)])
        return LeanEnvironment(self._engine, source, timeout, key, index=index)

    async def _imports_key(self, source: Source) -> Hashable:
        header = await self._engine.header(source.text)
        setup = await self._project.setup(header, source.path, self._progress)
        return header, setup.stamp
