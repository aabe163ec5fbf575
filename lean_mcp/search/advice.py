"""What to say about an unknown name: the closest real ones, or the missing import.

Only the index that is open now and the worker that has just checked the text are asked.
"""

import weakref
from collections.abc import Callable, Hashable

from cachetools import LRUCache
from rapidfuzz import process
from rapidfuzz.distance import OSA

from lean_mcp.engine.source import Source
from lean_mcp.search.catalog import Catalog
from lean_mcp.search.hits import Hit
from lean_mcp.search.modules import module_of
from lean_mcp.search.names import Match, Tier, rank_few, rank_names
from lean_mcp.search.reach import Holdings
from lean_mcp.search.scope import Scope
from lean_mcp.search.unknown import Unknown

_SHOWN = 3
_SPREAD = 0.9
_SIGNATURE_CHARACTERS = 240
# The worst cost at which a name is still a likely meaning.
_LIKELY = {Tier.SUFFIX: 3.5, Tier.RESPELLED: 3.0, Tier.WORDS: 2.2, Tier.CLOSE: 3.5, Tier.PARTIAL: 4}


class Advisor:
    def __init__(self, holdings: Holdings) -> None:
        self._project = holdings.project
        self._index = holdings.index
        self._scopes = holdings.scopes
        self._known: LRUCache[Hashable, list[tuple[Match, str]]] = LRUCache(256)

    @property
    def ready(self) -> bool:
        return bool(self._index.shelves)

    def prepare(self) -> None:
        self._index.refresh()

    async def advise(
        self, source: Source, unknown: Unknown, line: int, too_late: Callable[[], bool]
    ) -> tuple[str, ...]:
        scope = await self._scopes.imports(source, None)
        self._index.refresh(scope.key)
        catalog = Catalog(self._index.shelves, self._index.own, scope.modules)
        if unknown.tactic:
            return _tactics(catalog, scope.modules, unknown.name)
        # `x` or `h2` is a variable gone astray, and resembles everything.
        if len(unknown.name) < 3 and unknown.name.isascii():
            return ()
        home = module_of(self._project, source.path) if source.path else None
        key = (scope.key, home, unknown.name, *map(weakref.ref, catalog.shelves))
        if (found := self._known.get(key)) is None:
            found = self._known[key] = await _from_libraries(catalog, scope, home, unknown.name)
        if not too_late():
            found = sorted(await _from_file(scope, unknown.name, line) + found)
        if found and found[0][0].tier == Tier.EXACT:
            found = found[:1]
        return tuple(dict.fromkeys(text for _, text in found))[:_SHOWN]


def _likely(matches: list[Match]) -> list[Match]:
    good = [match for match in matches if match.cost <= _LIKELY.get(match.tier, match.cost)]
    return [match for match in good if match.cost <= good[0].cost + _SPREAD][:_SHOWN]


def _in_scope(hit: Hit) -> str:
    signature = " ".join((hit.signature or "").split())
    cut = "… " if len(signature) > _SIGNATURE_CHARACTERS else ""
    remark = f" (deprecated: use {hit.replacement})" if hit.replacement else ""
    return f"in scope: {hit.name} {cut}{signature[-_SIGNATURE_CHARACTERS:]}{remark}"


async def _from_libraries(
    catalog: Catalog, scope: Scope, home: str | None, name: str
) -> list[tuple[Match, str]]:
    """`home` is the file's own module, whose last build may be in the index."""
    matches = rank_names(catalog, name, 2 * _SHOWN)
    if name.isalpha() and name.islower():  # The compiler has a use for most plain words.
        matches = [match for match in matches if not match.name.startswith("Lean.")]
    matches = _likely(matches)
    seen = await scope.describe([match.name for match in matches])
    found = []
    for match in matches:
        if hit := seen.get(match.name):
            # An exact name that is in scope was unknown for some other reason.
            if match.tier != Tier.EXACT:
                found.append((match, _in_scope(hit)))
            continue
        module = next(catalog.named(match.name)).module
        if module not in scope.modules and module != home:
            found.append((match, f"needs `import {module}`: {match.name}"))
    return found


async def _from_file(scope: Scope, name: str, line: int) -> list[tuple[Match, str]]:
    names = (await scope.call("ownNames", {"before": line, "asIs": True}))["names"]
    matches = [match for match in _likely(rank_few(names, name)) if match.tier != Tier.EXACT]
    if not matches:
        return []
    request = {"names": [match.name for match in matches], "asIs": True}
    found = (await scope.call("describeOwn", request))["found"]
    return [
        (match._replace(cost=match.cost - 2), _in_scope(Hit(**hit)))
        for match, hit in zip(matches, found, strict=True)
        if hit
    ]


def _tactics(catalog: Catalog, imported: frozenset[str], word: str) -> tuple[str, ...]:
    homes: dict[str, str] = {}
    for shelf in catalog.shelves:
        for tactic, module in shelf.tactics.items():
            if homes.get(tactic) not in imported:
                homes[tactic] = module
    if word in homes:
        return () if homes[word] in imported else (f"needs `import {homes[word]}`: {word}",)
    near = process.extract(
        word, list(homes), scorer=OSA.distance, score_cutoff=1 + len(word) // 6, limit=_SHOWN
    )
    return tuple(
        f"in scope: {tactic}"
        if homes[tactic] in imported
        else f"needs `import {homes[tactic]}`: {tactic}"
        for tactic, _, _ in near
    )
