"""What to say about an unknown name: the closest real ones, or the missing import.

The candidates are the names of all that is built, and those that the text itself declares.
"""

import re
import weakref
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

from cachetools import LRUCache
from rapidfuzz import process
from rapidfuzz.distance import OSA

from lean_mcp.engine.operations.searching import DescribeOwn, ListOwnNames
from lean_mcp.engine.source import Source
from lean_mcp.project.header import module_files
from lean_mcp.search.hits import Hit
from lean_mcp.search.index.catalog import Catalog
from lean_mcp.search.lean_environments import LeanEnvironment
from lean_mcp.search.modules import module_of
from lean_mcp.search.rank.names import NameMatch, Tier, rank_few, rank_names
from lean_mcp.search.search_state import SearchState
from lean_mcp.search.unknown import Unknown
from lean_mcp.search.words import words

_SHOWN = 3
_SPREAD = 0.9
_SIGNATURE_CHARACTERS = 240
# The worst cost at which a name is still a likely meaning.
_LIKELY = {Tier.SUFFIX: 3.5, Tier.RESPELLED: 3.0, Tier.WORDS: 2.2, Tier.CLOSE: 3.5, Tier.PARTIAL: 4}
# A name of three words or more is surely meant as a lemma, so a less likely one beats none.
_LAST_RESORT = 2.0
_GLUE = ("of", "iff", "eq")
# Such a name is near to many others by chance. `h_sum` and `hpos` are hypotheses.
_SHORT_OR_LOCAL = re.compile(r"[^.]{1,4}|i?h[_\d₀-₉][^.]*|h[a-z]{1,4}")
# `hmul` is no respelling of `HMul`, and nobody writes the names that Lean gives to syntax.
_NEVER_MEANT = re.compile(r"(?:^|\.)(?:[Hh][A-Z][a-z]*|(?:«|term|tactic|inst)[^a-z].*)$")


class Advisor:
    def __init__(self, state: SearchState) -> None:
        self._project = state.project
        self._names = state.names
        self._builds = state.builds
        self._environments = state.environments
        self._readable = state.readable
        self._known: LRUCache[Hashable, list[tuple[NameMatch, str]]] = LRUCache(1024)

    async def advise(
        self, source: Source, lines: Mapping[Unknown, int]
    ) -> dict[Unknown, tuple[str, ...]]:
        """`lines` says where each name is used."""
        env = await self._environments.imports(source)
        version = (env.modules, await self._builds.dependencies())
        if (catalog := await self._names.catalog(version)) is None:
            return {}
        catalog = replace(catalog, imported=env.modules)
        return {
            unknown: self._tactics(catalog, env, unknown.name)
            if unknown.tactic
            else await self._declarations(catalog, env, unknown.name, line)
            for unknown, line in lines.items()
        }

    async def near_names(self, source: Source, name: str, line: int) -> list[str]:
        """The likeliest meanings of a name at a line, the text's own first."""
        env = await self._environments.imports(source)
        near = [match.name for match, _ in await _from_file(env, name, line)]
        if catalog := await self._names.catalog((env.modules, await self._builds.dependencies())):
            found = [m.name for m in likely_meant(replace(catalog, imported=env.modules), name)]
            near += filter((await env.describe(found)).get, found)
        return near

    async def _declarations(
        self, catalog: Catalog, env: LeanEnvironment, name: str, line: int
    ) -> tuple[str, ...]:
        path = env.source.path
        home = module_of(self._project, path) if path else None
        key = (env.key, home, name, *map(weakref.ref, catalog.indexes))
        if (found := self._known.get(key)) is None:
            found = self._known[key] = await _from_libraries(catalog, env, home, name)
        found = [
            (match, text)
            for match, text in found
            if self._still_there(env, next(catalog.named(match.name)).module, match.name)
        ]
        found = sorted(await _from_file(env, name, line) + found)
        if found and found[0][0].tier == Tier.EXACT:
            found = found[:1]
        return tuple(dict.fromkeys(text for _, text in found))[:_SHOWN]

    def _tactics(self, catalog: Catalog, env: LeanEnvironment, word: str) -> tuple[str, ...]:
        homes: dict[str, str] = {}
        for index in catalog.indexes:
            for tactic, module in index.tactics.items():
                if homes.get(tactic) not in env.modules:
                    homes[tactic] = module
        if homes.get(word) in env.modules:
            return ()
        return tuple(
            f"in scope: {tactic}"
            if homes[tactic] in env.modules
            else f"needs `import {homes[tactic]}`: {tactic}"
            for tactic in ([word] if word in homes else _near_tactics(word, homes))
            if self._still_there(env, homes[tactic], tactic)
        )

    def _still_there(self, env: LeanEnvironment, module: str, name: str) -> bool:
        """The build of an own module that is not imported may be older than its source."""
        if module in env.modules:
            return True
        if (path := self._project.source_of(module)) is None:
            return not any(module_files(self._project.own_lib_dirs, module, ".olean"))
        return not self._project.owns(path) or name.rpartition(".")[2] in self._readable(path)


def _likely(name: str, matches: list[NameMatch], slack: float = 0) -> list[NameMatch]:
    worst = Tier.RESPELLED if _SHORT_OR_LOCAL.fullmatch(name) else Tier.PARTIAL
    good = [
        match
        for match in matches
        if match.tier <= worst and match.cost <= _LIKELY.get(match.tier, match.cost) + slack
        if match.tier <= Tier.SUFFIX or not _NEVER_MEANT.search(match.name)
    ]
    return [match for match in good if match.cost <= good[0].cost + _SPREAD][:_SHOWN]


def likely_meant(catalog: Catalog, name: str) -> list[NameMatch]:
    """The few declarations that an unknown name may stand for."""
    matches = rank_names(catalog, name, 2 * _SHOWN)
    if name.isalpha() and name.islower():  # The compiler has a use for most plain words.
        matches = [match for match in matches if not match.name.startswith("Lean.")]
    if (likely := _likely(name, matches)) or len(words(name)) < 3:
        return likely
    # Lemmas are often renamed to fewer words: `pos_pow_of_pos` became `pow_pos`.
    fewer = " ".join(dict.fromkeys(word for word in words(name) if word not in _GLUE))
    shorter = [match for match in rank_names(catalog, fewer, _SHOWN) if match.tier <= Tier.WORDS]
    return _likely(name, shorter) or _likely(name, matches, _LAST_RESORT)


def _in_scope(hit: Hit) -> str:
    signature = " ".join((hit.signature or "").split())
    cut = "… " if len(signature) > _SIGNATURE_CHARACTERS else ""
    remark = f" (deprecated: use {hit.replacement})" if hit.replacement else ""
    return f"in scope: {hit.name} {cut}{signature[-_SIGNATURE_CHARACTERS:]}{remark}"


async def _from_libraries(
    catalog: Catalog, env: LeanEnvironment, home: str | None, name: str
) -> list[tuple[NameMatch, str]]:
    """`home` is the file's own module, whose last build may be in the index."""
    matches = likely_meant(catalog, name)
    seen = await env.describe([match.name for match in matches])
    found = []
    for match in matches:
        if hit := seen.get(match.name):
            # An exact name that is in scope was unknown for some other reason.
            if match.tier != Tier.EXACT:
                found.append((match, _in_scope(hit)))
            continue
        module = next(catalog.named(match.name)).module
        if module not in env.modules and module != home:
            found.append((match, f"needs `import {module}`: {match.name}"))
    return found


async def _from_file(env: LeanEnvironment, name: str, line: int) -> list[tuple[NameMatch, str]]:
    names = (await env.call(ListOwnNames(line, as_is=True))).names
    matches = [match for match in _likely(name, rank_few(names, name)) if match.tier != Tier.EXACT]
    if not matches:
        return []
    request = DescribeOwn([match.name for match in matches], as_is=True)
    found = (await env.call(request)).found
    return [
        (match._replace(cost=match.cost - 2), _in_scope(Hit.of(hit)))
        for match, hit in zip(matches, found, strict=True)
        if hit
    ]


def _near_tactics(word: str, tactics: Iterable[str]) -> list[str]:
    # A short word with another first letter is another word: `hfl` is no typo for `rfl`.
    alike = sorted(tactic for tactic in tactics if tactic[0] == word[0] or len(word) > 3)
    near = process.extract(
        word, alike, scorer=OSA.distance, score_cutoff=1 + len(word) // 6, limit=_SHOWN
    )
    return [tactic for tactic, _, _ in near]
