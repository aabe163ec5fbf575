"""A set of declarations that one warm Lean process can describe.

The index proposes names, and an environment confirms them and prints their signatures. Those here
come from a text that a worker elaborates. `built_environments.py` has those that read the build.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol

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
from lean_mcp.search.build_status import Builds
from lean_mcp.search.hits import Hit
from lean_mcp.search.index.library_index import LibraryIndex
from lean_mcp.search.modules import canonical


class Caller(Protocol):
    async def call(self, request: Request[R], source: Source) -> R: ...


@dataclass(frozen=True, eq=False)
class LeanEnvironment:
    """A source's imports or, if it has an `index`, its own declarations."""

    lean: Caller
    source: Source
    key: Hashable = None
    modules: frozenset[str] = frozenset()
    index: LibraryIndex | None = None
    opens: Sequence[str] | None = None
    """For a file that is read from its build: the names after its `open`s and `namespace`s."""
    up_to_date: Callable[[str], bool] = lambda _: True
    """Whether what it has of a module is still true."""

    async def call(self, request: Request[R]) -> R:
        return await self.lean.call(request, self.source)

    async def describe(self, names: Sequence[str]) -> dict[str, Hit]:
        """Each of `names` that is declared here. They are names, and never run as Lean code."""
        if (index := self.index) is not None:
            names = [name for name in names if len(index.named(name))]
        hits = await self._describe(names, ()) if names else []
        return {name: hit for name, hit in zip(names, hits, strict=True) if hit}

    async def around(self, places: Sequence[tuple[str, int]]) -> list[Hit | None]:
        """The declaration around each (module, line). Own declarations need no module."""
        return await self._describe((), places)

    async def _describe(
        self, names: Sequence[str], places: Sequence[tuple[str, int]]
    ) -> list[Hit | None]:
        elaborated = self.index is not None and self.opens is None
        reply = await self.call((DescribeOwn if elaborated else DescribeImported)(names, places))
        return [
            Hit.of(found) if found and self.up_to_date(canonical(found.module or "")) else None
            for found in reply.found
        ]


class LeanEnvironments:
    """Lists a header's modules and a text's declarations, once for each state of the imports."""

    def __init__(self, project: Project, engine: Engine, builds: Builds) -> None:
        self._project = project
        self._engine = engine
        self._builds = builds
        self._modules: LRUCache[Hashable, frozenset[str]] = LRUCache(32)
        self._indexes: LRUCache[Hashable, LibraryIndex] = LRUCache(32)

    async def imports(self, source: Source) -> LeanEnvironment:
        key = await self._imports_key(source)
        if (modules := self._modules.get(key)) is None:
            reply = await self._engine.call(ListImportedModules(), source)
            key = await self._imports_key(source, key)
            modules = self._modules[key] = frozenset(map(canonical, reply.modules))
        return LeanEnvironment(self._engine, source, key, modules)

    async def own(self, source: Source, timeout: float | None) -> LeanEnvironment:
        key = (await self._imports_key(source), source.path, source.text)
        if (index := self._indexes.get(key)) is None:
            reply = await self._engine.call(IndexOwn(), source, timeout)
            index = self._indexes[key] = await run_sync(LibraryIndex.build, [(reply.module, reply)])
        return LeanEnvironment(self._engine, source, key, index=index)

    async def _imports_key(self, source: Source, otherwise: Hashable = None) -> Hashable:
        """It never waits for Lake, which may be building the imports in the background."""
        header = await self._engine.header(source.text)
        if setup := self._project.known_setup(header, source.path):
            return header, setup.stamp
        return otherwise or (
            header,
            (await self._builds.own()).edits_outside(source.path),
            (await self._builds.dependencies()).version,
        )
