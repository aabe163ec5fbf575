"""A set of declarations that one warm Lean process can describe, and the cache of its names.

Lean only lists names and prints signatures. The names of a header are listed once for each
`Setup.stamp`, and a file's own names once for each text.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import anyio
from cachetools import LRUCache

from lean_mcp.engine.engine import Engine
from lean_mcp.engine.source import Source
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress
from lean_mcp.search.hits import Hit
from lean_mcp.search.modules import canonical
from lean_mcp.search.names import NameIndex

# Enough for Mathlib twice over, at about 250 bytes a name.
_CACHED_NAMES = 1_200_000


@dataclass(frozen=True)
class Listing:
    key: Hashable
    modules: frozenset[str]
    index: NameIndex


@dataclass(frozen=True)
class Scope:
    """`own` chooses between a source's own declarations and its imports."""

    engine: Engine
    source: Source
    own: bool
    listing: Listing
    timeout: float | None

    async def describe(self, names: Sequence[str]) -> dict[str, Hit]:
        """Each of `names` that is declared here. They are names, and never run as Lean code."""
        hits = await self._describe({"names": names})
        return {name: hit for name, hit in zip(names, hits, strict=True) if hit}

    async def around(self, places: Sequence[tuple[str, int]]) -> list[Hit | None]:
        """The declaration around each (module, line). Own declarations need no module."""
        return await self._describe({"places": places})

    async def _describe(self, payload: dict[str, Any]) -> list[Hit | None]:
        op = "describeOwn" if self.own else "describeImported"
        reply = await self.engine.call(op, self.source, payload, self.timeout)
        return [found and Hit(**found) for found in reply["found"]]


class Scopes:
    def __init__(self, project: Project, engine: Engine, progress: Progress) -> None:
        self._project = project
        self._engine = engine
        self._progress = progress
        self._listings: LRUCache[Hashable, Listing] = LRUCache(
            _CACHED_NAMES, lambda listing: min(max(len(listing.index), 5000), _CACHED_NAMES)
        )
        self._indexing = anyio.Lock()

    async def imports(
        self, source: Source, timeout: float | None, *, beyond: Scope | None = None
    ) -> Scope:
        """The modules that `source` imports, without those of `beyond`."""
        key = (await self._imports_key(source), beyond and beyond.listing.key)
        skipped = beyond.listing.modules if beyond else frozenset()
        async with self._indexing:  # Calls that arrive together share one listing.
            return await self._scope(source, False, key, skipped, timeout)

    async def own(self, source: Source, timeout: float | None) -> Scope:
        key = (await self._imports_key(source), source.path, source.text)
        return await self._scope(source, True, key, frozenset(), timeout)

    async def _imports_key(self, source: Source) -> Hashable:
        header = await self._engine.header(source.text)
        setup = await self._project.setup(header, source.path, self._progress)
        return header, setup.stamp

    async def _scope(
        self,
        source: Source,
        own: bool,
        key: Hashable,
        skipped: frozenset[str],
        timeout: float | None,
    ) -> Scope:
        listing = self._listings.get(key)
        if listing is None:
            op = "ownNames" if own else "importedNames"
            reply = await self._engine.call(op, source, {"skip": [*skipped]}, timeout)
            index = await anyio.to_thread.run_sync(NameIndex, reply["modules"])
            modules = frozenset(canonical(module) for module, _ in reply["modules"])
            listing = self._listings[key] = Listing(key, modules, index)
        return Scope(self._engine, source, own, listing, timeout)
