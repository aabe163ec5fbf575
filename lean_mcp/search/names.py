"""Ranks declaration names against a query. Knows nothing of Lean but its naming conventions.

A name is a sequence of words (`List.foldl_append`: list, foldl, append). Matches fall into
tiers, and within a tier the name with the fewest words beyond the query's comes first. Ranks
from different indexes can be compared with each other.
"""

import heapq
import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import combinations, islice, takewhile
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

# Split at punctuation and at humps, keeping acronyms whole: `toJSONString` is to, JSON, String.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W_A-Za-z0-9]")
_NAME = re.compile(r"[\w.'!?«» ]+")
_SEPARATORS = str.maketrans("", "", "._ «»")
# Candidates are numbered shortest first, so the best of a large set are among its first few.
_SHORTLIST = 300
# Provers rarely want the compiler's own declarations, and they outnumber the library's.
_PENALTIES = (("Lean.", 3.0), ("Std.Tactic.", 2.0), ("Init.Grind.", 2.0), ("Std.", 0.7))


class Tier(IntEnum):
    EXACT = 0
    SUFFIX = 1  # the query is the name without its first namespaces
    RESPELLED = 2  # one of the above, but for case and separators
    WORDS = 3  # every word of the query, in any order
    CLOSE = 4  # with a typo, or a word cut short
    PARTIAL = 5  # all words but one


class Match(NamedTuple):
    tier: Tier
    cost: float
    name: str


def words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def looks_like_name(query: str) -> bool:
    """Whether the query is a name or some words, and not a formula or other source text."""
    return bool(_NAME.fullmatch(query))


@lru_cache(maxsize=4096)
def _word_set(component: str) -> frozenset[str]:
    return frozenset(words(component))


def _squash(name: str) -> str:
    return name.translate(_SEPARATORS).lower()


def _typos_allowed(word: str) -> int:
    return 0 if len(word) < 3 else 1 if len(word) < 8 else 2


@lru_cache(maxsize=1)  # Names come module by module.
def _penalty(module: str) -> float:
    return next((cost for prefix, cost in _PENALTIES if module.startswith(prefix)), 0.0)


class NameIndex:
    """The names of some modules, given as (module, names) pairs."""

    def __init__(self, modules: Iterable[tuple[str, Sequence[str]]]) -> None:
        listed = [(name, module) for module, names in modules for name in names]
        # `List.map` is likelier to be meant than `EIO.map`, and more is declared beside it.
        sizes = Counter(name.rpartition(".")[0] for name, _ in listed)
        bonuses = {namespace: math.log2(size) / 20 for namespace, size in sizes.items()}
        entries = [
            (name, _penalty(module) - bonuses[name.rpartition(".")[0]]) for name, module in listed
        ]
        entries.sort(key=lambda entry: len(entry[0]) + 5 * entry[1])
        self._entries = entries
        self._by_word: defaultdict[str, list[int]] = defaultdict(list)
        self._by_ending: defaultdict[str, list[int]] = defaultdict(list)
        for number, (name, _) in enumerate(entries):
            namespace, _, last = name.rpartition(".")
            self._by_ending[_squash(last)].append(number)
            for word in _word_set(namespace).union(words(last)):
                self._by_word[word].append(number)
        self._vocabulary = sorted(self._by_word)
        self._endings = list(self._by_ending)

    def __len__(self) -> int:
        return len(self._entries)

    def search(self, query: str, limit: int) -> list[Match]:
        wanted = words(query)
        ending = _squash(query.rpartition(".")[2])
        spellings = {word: {word: 0.0} for word in wanted}
        found = self._having(spellings.values())
        if len(found) < limit:
            spellings = {word: self._spellings(word) for word in wanted}
            found = self._having(spellings.values())
        candidates = {*heapq.nsmallest(_SHORTLIST, found), *self._ending_in(ending, query)}
        matches = self._rank(candidates, query, wanted, spellings)
        if all(match.tier >= Tier.PARTIAL for match in matches):
            candidates |= self._near(ending, query, spellings)
            matches = self._rank(candidates, query, wanted, spellings)
        return heapq.nsmallest(limit, matches)

    def _spellings(self, word: str) -> dict[str, float]:
        """The indexed words that `word` may stand for, each with what the guess costs."""
        # A short word that exists is meant: `two` is no typo for `to`.
        allowed = 0 if len(word) < 5 and word in self._by_word else _typos_allowed(word)
        typos = process.extract(
            word, self._vocabulary, scorer=OSA.distance, score_cutoff=allowed, limit=20
        )
        spellings = {other: 2.0 * distance for other, distance, _ in typos}
        if len(word) >= 3:
            later = islice(self._vocabulary, bisect_left(self._vocabulary, word), None)
            spellings |= dict.fromkeys(takewhile(lambda other: other.startswith(word), later), 1.0)
        return spellings | {word: 0.0}

    def _having(self, choices: Iterable[Iterable[str]]) -> set[int]:
        """The names that have a word from each of `choices`."""
        postings = [[self._by_word.get(word, []) for word in choice] for choice in choices]
        postings.sort(key=lambda lists: sum(map(len, lists)))
        if not postings:
            return set()
        found = set[int]().union(*postings[0])
        for lists in postings[1:]:
            if found:
                found = set[int]().union(*map(found.intersection, lists))
        return found

    def _ending_in(self, ending: str, query: str) -> list[int]:
        numbers = self._by_ending.get(ending, [])
        exact = [number for number in numbers if self._entries[number][0].endswith(query)]
        return numbers[:_SHORTLIST] + exact[:_SHORTLIST]

    def _near(self, ending: str, query: str, spellings: dict[str, dict[str, float]]) -> set[int]:
        """Last resorts: words that ran together or were broken up, and one word too many."""
        endings = process.extract(
            ending, self._endings, scorer=OSA.distance, score_cutoff=_typos_allowed(ending), limit=5
        )
        near = {number for other, _, _ in endings for number in self._ending_in(other, query)}
        if 3 <= len(spellings) <= 8:
            for most in combinations(spellings.values(), len(spellings) - 1):
                near.update(heapq.nsmallest(_SHORTLIST // 4, self._having(most)))
        return near

    def _rank(
        self,
        candidates: set[int],
        query: str,
        wanted: list[str],
        spellings: dict[str, dict[str, float]],
    ) -> list[Match]:
        squashed = _squash(query)
        matches = []
        for number in candidates:
            name, penalty = self._entries[number]
            tier, cost = _compare(name, query, squashed, wanted, spellings)
            matches.append(Match(tier, cost + penalty + len(name) / 100, name))
        return matches


def _compare(
    name: str, query: str, squashed: str, wanted: list[str], spellings: dict[str, dict[str, float]]
) -> tuple[Tier, float]:
    if name == query:
        return Tier.EXACT, 0.0
    if name.endswith("." + query):
        return Tier.SUFFIX, name.count(".")
    parts = name.split(".")
    endings = [_squash("".join(parts[start:])) for start in range(len(parts))]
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
        return Tier.CLOSE if guessed else Tier.WORDS, guessed + len(spare) + 0.3 * reordered
    typos, start = min((OSA.distance(squashed, end), start) for start, end in enumerate(endings))
    if typos <= _typos_allowed(squashed):
        return Tier.CLOSE, 2.0 * typos + start
    return Tier.PARTIAL, 3.0 * absent + guessed + len(spare)
