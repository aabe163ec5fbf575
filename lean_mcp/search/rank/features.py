"""What speaks for a declaration as the answer to a query: numbers, mostly from 0 to 1."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lean_mcp.search.formulas import query_shape
from lean_mcp.search.glossary import FILLER
from lean_mcp.search.index.catalog import Catalog
from lean_mcp.search.index.descriptions import WordPlace
from lean_mcp.search.index.index_arrays import KINDS
from lean_mcp.search.index.library_index import LibraryIndex, Rows, Scores
from lean_mcp.search.rank.concepts import Concept, concepts
from lean_mcp.search.words import stem, unaccented, words

Features = dict[str, NDArray[Any]]

_STRENGTHS = {
    WordPlace.NAME: 1.0,
    WordPlace.NAMESPACE: 0.9,
    WordPlace.SUMMARY: 0.85,
    WordPlace.MENTION: 0.75,
    WordPlace.STATEMENT: 0.6,
    WordPlace.BODY: 0.6,
    WordPlace.DETAILS: 0.5,
    WordPlace.TOPIC: 0.4,
}
# For each set of places, how much a term says about a declaration that has it there.
_STRENGTH = np.array(
    [max((s for place, s in _STRENGTHS.items() if place & n), default=0) for n in range(256)],
    np.float32,
)
_PLACES = {
    "in name": WordPlace.NAME | WordPlace.NAMESPACE,
    "in code": WordPlace.NAME | WordPlace.NAMESPACE | WordPlace.STATEMENT | WordPlace.BODY,
    "in body": WordPlace.BODY,
    "in summary": WordPlace.SUMMARY | WordPlace.MENTION,
    "in topic": WordPlace.TOPIC,
    "anywhere": ~WordPlace(0),
}
_SHAPE = 0.3
_FACTS = [KINDS.index("theorem"), KINDS.index("instance")]
_GLUE = frozenset(
    ["of", "eq", "iff", "is", "to", "std", "self", "left", "right", "get", "inst", "has"]
)
_CLAIM = re.compile(
    r"[=≤<↔⇒∈⊆≥]|\\(?:le|iff|in|Rightarrow)\b|\b(?:is|are|iff|equals|implies|has|if)\b"
)
# As in "a ring in which every ideal is principal".
_DESCRIPTION = re.compile(
    r"(?:an?|the) (?:(?!(?:is|are|has|iff)\b)\S+ ){1,6}?"
    r"(?:with|where|whose|that|which|in which|such|equipped|together|satisfying)\b",
    re.IGNORECASE,
)


@lru_cache(maxsize=1 << 13)
def content(text: str) -> tuple[str, ...]:
    """The stems of a text's words, without those that only hold it together."""
    return tuple(stem(w) for w in words(unaccented(text)) if w not in FILLER and len(w) > 1)


@lru_cache(maxsize=1 << 13)
def _name_words(name: str) -> tuple[tuple[str, str, float], ...]:
    """For each word: its stem, that of the camel-case part around it, and its weight."""
    return tuple(
        (stem(word), stem(part.lower()), 0.3 if word in _GLUE else 1.0)
        for part in re.split(r"[._]", unaccented(name))
        for word in words(part)
    )


class ReadQuery:
    """A query, as it is read against one catalog."""

    def __init__(self, catalog: Catalog, query: str) -> None:
        self._catalog = catalog
        self._query = query
        self._described = bool(_DESCRIPTION.match(query))
        self._concepts = concepts(catalog, query)
        self._shape, self._nesting = (_by_rarity(catalog, terms) for terms in query_shape(query))
        ways = sorted((fit, term) for terms, _ in self._concepts for term, fit in terms.items())
        self._said = {term: fit for fit, term in ways}
        self._stems = content(query)
        self._pairs = set(pairwise(self._stems))
        self._places = {word: self._stems.index(word) for word in self._stems}
        # Whoever cites a name wants something about it, unless that name is the whole query.
        self._quoted = {w for w in re.findall(r"\w+", query) if w[1:] != w[1:].lower()} - {query}
        for quoted in re.findall(r"`([^`]+)`|\\(?:mathrm|operatorname)\{([^}]+)", query):
            self._quoted.update(re.findall(r"\w{3,}", "".join(quoted)))
        self._rarity = cache(lambda term: catalog.rarity(catalog.count(term)))

    def rough_costs(self, index: LibraryIndex) -> tuple[Rows, Scores]:
        """The rows that have much of the query, with costs that are good enough for a shortlist."""
        covered = _covered(index, self._concepts, 1)
        covered += _covered(index, self._shape + self._nesting, _SHAPE)
        least = 0.4 * covered.max(initial=0)
        # A description seldom has the words of the concept's name.
        covered *= np.where(index.kind == KINDS.index("concept"), 2, 1) if self._described else 1
        rows = np.flatnonzero(covered > least)
        cost = 0.03 * self._catalog.distance(index, rows) + 0.012 * index.length[rows]
        return rows, cost - covered[rows] - 0.08 * (index.kind[rows] == KINDS.index("concept"))

    def features(self, index: LibraryIndex, rows: Rows) -> Features:
        found = self._matches(index, rows) | self._wording(index, rows) | self._priors(index, rows)
        # A fact's name says all of it, unless it has a docstring. A definition's name is a label.
        fact = np.isin(index.kind[rows], _FACTS)
        return found | {
            "spare of a fact": fact * found["spare"],
            "spare with a docstring": index.documented[rows] * found["spare"],
            "popularity of a fact": fact * found["popularity"],
        }

    def _matches(self, index: LibraryIndex, rows: Rows) -> Features:
        """How much of the query the declarations have, and where."""
        places = np.zeros((len(self._concepts), len(rows)), np.uint8)
        strengths = np.zeros(places.shape, np.float32)
        for number, (terms, _) in enumerate(self._concepts):
            for term, fit in terms.items():
                found = index.meaning.weights_at(term, rows)
                strengths[number] = np.maximum(strengths[number], fit * _STRENGTH[found])
                places[number] |= found if fit == 1 else 0
        weights = np.array([concept.weight for concept in self._concepts])
        shape, nesting = np.zeros((2, len(rows)))
        for share, asked in ((shape, self._shape), (nesting, self._nesting)):
            for [term], weight in asked:
                share += weight * (index.meaning.weights_at(term, rows) > 0)
        where = {name: weights @ (places & bits.value > 0) for name, bits in _PLACES.items()}
        missed = (weights[:, None] * (strengths == 0)).max(axis=0, initial=0)
        return where | {
            "covered": weights @ strengths,
            "counted": (strengths > _STRENGTHS[WordPlace.TOPIC]).sum(axis=0) / max(len(weights), 1),
            "missed": missed,
            "shape": shape,
            "nesting": nesting,
        }

    def _wording(self, index: LibraryIndex, rows: Rows) -> Features:
        """How much of their names and docstrings the query has."""
        table = [self._worded(index.names[row], index.summary(row)) for row in rows.tolist()]
        return {name: np.array([row[name] for row in table]) for name in table[0]}

    def _worded(self, name: str, summary: str) -> dict[str, float]:
        namespace, _, last = name.rpartition(".")
        outer, stems = self._spare(namespace), content(summary)
        places = [self._places[word] for word, _, _ in _name_words(last) if word in self._places]
        return {
            "spare": sum(self._spare(last).values()) ** 0.5 / 3,
            "spare namespace": sum(outer.values()) ** 0.5 / 3,
            "rare namespace": sum(self._rarity(w) * n for w, n in outer.items()) ** 0.5 / 6,
            "length": len(_name_words(last)) ** 0.5 / 4,
            "order": sum(1 if a < b else -1 for a, b in pairwise(places)) / 4,
            "quoted": (last in self._quoted) / 3,
            "in Std": name.startswith("Std.") / 3,
            "primed": last.endswith("'") / 3,
            "predicate": last.startswith(("Is", "Has")) / 3,
            "phrases": len(self._pairs.intersection(pairwise(stems))) / (len(self._pairs) + 1),
            "same opening": (not set(self._stems[:1]).isdisjoint(stems[:4])) / 3,
            "summary length": len(stems) ** 0.5 / 6,
            "named result": ("**" in summary) / 3,
        }

    def _spare(self, name: str) -> dict[str, float]:
        """For each word of a name, how far the query lacks it."""
        said = self._said
        return {
            word: weight * (1 - max(said.get(word, 0), said.get(part, 0)))
            for word, part, weight in _name_words(name)
        }

    def _priors(self, index: LibraryIndex, rows: Rows) -> Features:
        """How likely they are to be wanted, by a query of this form."""
        kinds = {kind: (index.kind[rows] == number) / 3 for number, kind in enumerate(KINDS)}
        claimed = not self._described and bool(_CLAIM.search(self._query))
        # Lean's elaborator puts instances into every proof, so their uses say nothing.
        uses = np.minimum(index.popularity[rows], 6) * (kinds["instance"] == 0)
        return kinds | {
            "claimed fact": claimed * (kinds["theorem"] + kinds["instance"]),
            "described concept": self._described * kinds["concept"],
            "asked instance": ("instance" in self._query) * kinds["instance"],
            "documented": index.documented[rows] / 3,
            "popularity": uses / 6,
            "size": np.log1p(index.size[rows]) / 4,
            "breadth": np.log1p(index.breadth[rows], dtype=np.float32) / 4,
            "position": np.log1p(rows - np.searchsorted(index.module, index.module[rows])) / 5,
            "remoteness": self._catalog.remoteness(index, rows) / 5,
        }


def _by_rarity(catalog: Catalog, terms: set[str]) -> list[Concept]:
    """The weights add up to nearly 1, unless the terms are few and common."""
    rarities = {term: catalog.rarity(n) for term in sorted(terms) if (n := catalog.count(term))}
    total = sum(rarities.values()) + 5
    return [Concept({term: 1.0}, rarity / total) for term, rarity in rarities.items()]


def _covered(index: LibraryIndex, asked: Sequence[Concept], scale: float) -> Scores:
    covered = np.zeros(len(index), np.float32)
    for terms, weight in asked:
        present = [term for term in terms if term in index.meaning]
        strongest = np.zeros(len(index), np.float32) if present[1:] else covered
        for term in present:
            rows = index.meaning.rows(term)
            found = (scale * weight * terms[term] * _STRENGTH)[index.meaning.weights(term)]
            combine = np.maximum if present[1:] else np.add
            strongest[rows] = combine(strongest[rows], found)
        if present[1:]:
            covered += strongest
    return covered
