"""Ranks declaration names against a query. Knows nothing of Lean but its naming conventions.

Matches fall into tiers, and within a tier the name with the fewest words beyond the query's comes
first, give or take the catalog's distance.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from math import inf
from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from lean_mcp.search.index.catalog import Catalog
from lean_mcp.search.index.library_index import NOTHING, LibraryIndex, Rows, Scores
from lean_mcp.search.words import squash, words

_NAME = re.compile(r"[\w.'!?«» ]+")
_SHORTLIST = 60
_MAX_WORDS = 16
# Words of Lean 3 and of older libraries, and what they are called now.
_RENAMED = {
    "nth": "get elem", "nth le": "get elem", "get": "get elem", "join": "flatten",
    "bind": "flat map", "supr": "i sup", "infi": "i inf", "b union": "bi union",
    "coe nat": "nat cast", "coe int": "int cast", "has": "", "sorted": "pairwise",
    "repeat": "replicate", "mk array": "replicate", "index of": "idx of", "enum": "zip idx",
    "update nth": "set", "remove nth": "erase idx", "dedup": "erase dups", "chain": "is chain",
    "nmem": "not mem", "tt": "true", "ff": "false", "band": "and", "bor": "or", "bnot": "not",
    "int div": "int ediv", "int mod": "int emod", "sizeof": "size of",
    "data": "to list",
}  # fmt: skip

Spellings = Mapping[str, Mapping[str, float]]
"""For each word of a query, the indexed words that it may stand for and what the guess costs."""


class Tier(IntEnum):
    EXACT = 0
    SUFFIX = 1  # the query is the name without its first namespaces
    RESPELLED = 2  # one of the above, but for case and separators
    WORDS = 3  # every word of the query, in any order
    CLOSE = 4  # with a typo, or a word cut short
    PARTIAL = 5  # all words but one


class NameMatch(NamedTuple):
    tier: Tier
    cost: float
    name: str


def looks_like_name(query: str) -> bool:
    """Whether the query is a name or some words, and not a formula or other source text."""
    return bool(_NAME.fullmatch(query))


def rank_names(catalog: Catalog, query: str, limit: int) -> list[NameMatch]:
    """Best first. Names that lack a word come only if there is nothing better."""
    matches = _matches(catalog, query, limit)
    if not matches or min(matches).tier > Tier.RESPELLED:
        for modern in _modernised(query):
            matches += [
                NameMatch(
                    Tier.RESPELLED if match.tier < Tier.WORDS else Tier.CLOSE,
                    match.cost + 1,
                    match.name,
                )
                for match in _matches(catalog, modern, limit)
                if match.tier <= Tier.WORDS
            ]
    matches.sort()
    if matches and matches[0].tier < Tier.PARTIAL:
        matches = [match for match in matches if match.tier < Tier.PARTIAL]
    unique: dict[str, NameMatch] = {}
    for match in matches:
        unique.setdefault(match.name, match)
    return list(unique.values())[:limit]


def rank_few(names: Sequence[str], query: str) -> list[NameMatch]:
    """The same for names that are in no index."""
    wanted, ending = words(query), squash(query.rpartition(".")[2])
    near = process.extract(ending, names, processor=lambda n: squash(n.rpartition(".")[2]), limit=8)
    vocabulary = [word for name, _, _ in near for word in words(name)]
    spellings = {word: _typos(vocabulary, word) | {word: 0.0} for word in wanted}
    return sorted(
        NameMatch(*_compare(name, query, squash(query), wanted, spellings), name)
        for name, _, _ in near
    )


def _modernised(query: str) -> list[str]:
    spaced = f" {' '.join(words(query))} "
    return [
        spaced.replace(f" {old} ", f" {new} ").strip()
        for old, new in _RENAMED.items()
        if f" {old} " in spaced
    ]


def _typos_allowed(word: str) -> int:
    return 0 if len(word) < 3 else 1 if len(word) < 8 else 2


def _typos(vocabulary: Sequence[str], word: str) -> dict[str, float]:
    near = process.extract(
        word, vocabulary, scorer=OSA.distance, score_cutoff=_typos_allowed(word), limit=20
    )
    return {other: 2.0 * distance for other, distance, _ in near}


def _guesses(index: LibraryIndex, word: str, typos: bool) -> dict[str, float]:
    longer = index.words.starting(word) if len(word) >= 3 else []
    return (_typos(index.words.terms, word) if typos else {}) | dict.fromkeys(longer, 1.0)


def _spellings(catalog: Catalog, word: str) -> dict[str, float]:
    # A short word that exists is meant: `two` is no typo for `to`.
    typos = len(word) >= 5 or not any(word in index.words for index in catalog.indexes)
    guesses = (_guesses(index, word, typos) for index in catalog.indexes)
    return {other: cost for found in guesses for other, cost in found.items()} | {word: 0.0}


def _matches(catalog: Catalog, query: str, limit: int) -> list[NameMatch]:
    wanted = words(query)[:_MAX_WORDS]
    ending = squash(query.rpartition(".")[2])
    spellings: Spellings = {word: {word: 0.0} for word in wanted}
    found = _having(catalog, spellings, len(spellings), limit)
    if len(found) < limit:
        spellings = {word: _spellings(catalog, word) for word in wanted}
        found = _having(catalog, spellings, len(spellings), limit)
    matches = _rank(found | _ending_in(catalog, [ending], query), query, spellings)
    if all(match.tier >= Tier.PARTIAL for match in matches):
        # Last resorts: words that ran together or were broken up, and one word too many.
        found = _ending_in(catalog, _endings_near(catalog, ending), query)
        if len(spellings) >= 3:
            found |= _having(catalog, spellings, len(spellings) - 1, limit)
        matches += _rank(found, query, spellings)
    return [match for match in matches if match.cost < inf]


def _having(catalog: Catalog, spellings: Spellings, least: int, limit: int) -> dict[str, float]:
    """The shortest names with `least` of the words, and their distances."""

    def select(index: LibraryIndex) -> tuple[Rows, Scores]:
        choices = [[word for word in ways if word in index.words] for ways in spellings.values()]
        if sum(map(bool, choices)) < least:
            return NOTHING
        count = np.zeros(len(index), np.uint8)
        for present in filter(None, choices):
            count[np.concatenate([index.words.rows(word) for word in present])] += 1
        rows = np.flatnonzero(count >= max(least, 1))
        return rows, index.length[rows] + catalog.distance(index, rows)

    entries = catalog.cheapest(_SHORTLIST + limit, select)
    return {e.name: e.cost - int(e.library.length[e.row]) for e in reversed(entries)}


def _ending_in(catalog: Catalog, endings: Iterable[str], query: str) -> dict[str, float]:
    found: dict[str, float] = {}
    squashed = squash(query)
    for ending in endings:
        for index in catalog.indexes:
            if len(rows := index.ending_in(ending)):
                rows = rows[catalog.current(index, rows)]
                names = (index.names[row] for row in rows.tolist())
                found |= zip(names, catalog.distance(index, rows).tolist(), strict=True)
    order = sorted(found, key=lambda n: (n != query, not squash(n).endswith(squashed), found[n]))
    return {name: found[name] for name in order[:_SHORTLIST]}


def _endings_near(catalog: Catalog, ending: str) -> set[str]:
    cutoff = _typos_allowed(ending)
    return {
        other
        for index in catalog.indexes
        for size in range(len(ending) - cutoff, len(ending) + cutoff + 1)
        for other, _, _ in process.extract(
            ending, index.endings.get(size, []), scorer=OSA.distance, score_cutoff=cutoff, limit=2
        )
    }


def _rank(distances: Mapping[str, float], query: str, spellings: Spellings) -> list[NameMatch]:
    squashed, wanted = squash(query), words(query)[:_MAX_WORDS]
    matches = []
    for name, distance in distances.items():
        tier, cost = _compare(name, query, squashed, wanted, spellings)
        matches.append(NameMatch(tier, cost + distance + len(name) / 100, name))
    return matches


def _compare(
    name: str, query: str, squashed: str, wanted: list[str], spellings: Spellings
) -> tuple[Tier, float]:
    if name == query:
        return Tier.EXACT, 0.0
    if name.endswith("." + query):
        return Tier.SUFFIX, name.count(".")
    parts = name.split(".")
    endings = [squash("".join(parts[start:])) for start in range(len(parts))]
    if squashed in endings:
        return Tier.RESPELLED, endings.index(squashed)

    spare = list(enumerate(words(name)))
    guessed, absent, reordered, previous = 0.0, 0, 0, -1
    for word in wanted:
        costs = spellings[word]
        options = [(costs[other], place, other) for place, other in spare if other in costs]
        if not options:
            absent += 1
            continue
        cost, place, other = min(options)
        spare.remove((place, other))
        guessed += cost
        reordered += place < previous
        previous = place
    if not absent:
        # Mathlib's `₀`, like a prime, marks the same lemma in another setting.
        extra = sum(other != "₀" for _, other in spare)
        return Tier.CLOSE if guessed else Tier.WORDS, guessed + extra + 0.3 * reordered
    typos, start = min((OSA.distance(squashed, end), start) for start, end in enumerate(endings))
    if typos <= _typos_allowed(squashed):
        return Tier.CLOSE, 2.0 * typos + start
    return Tier.PARTIAL, 3.0 * absent + guessed + len(spare) if 2 * absent < len(wanted) else inf
