"""Ranks declarations against a sentence in English or LaTeX.

The sentence becomes concepts, each with the terms that can stand for it. A declaration scores for
the rare concepts that its name, docstring and statement cover. The best few hundred are then scored
again: by how much of the name the sentence explains, by embeddings, and by use.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lean_mcp.search.index.catalog import Catalog, CatalogEntry
from lean_mcp.search.index.index_arrays import IN_NAMESPACE
from lean_mcp.search.index.library_index import LibraryIndex, Rows, Scores
from lean_mcp.search.rank.embedding import Model
from lean_mcp.search.rank.glossary import FILLER, GLOSSARY
from lean_mcp.search.words import stem, words

_TOKEN = re.compile(r"\\[A-Za-z]+|[A-Za-z]+|[0-9]+|[^\s{}()$_,.]")
_HYPHEN = re.compile(r"(?<=[A-Za-z]{2})-(?=[A-Za-z]{2})")  # No minus, as in AM-GM.
# Laws that a formula shows by its form: `a + b = b + a`, `(a b) c = a (b c)`.
_OPERATOR, _SAME = r"(\\[a-z]+?|[^\w()=]{0,2})", r"(?:=|↔|\\iff)"
_LAWS = (
    ("comm", re.compile(rf"(\w){_OPERATOR}(?!\1)(\w){_SAME}\3\2\1")),
    ("assoc", re.compile(rf"\((\w){_OPERATOR}(\w)\)\2(\w){_SAME}\1\2\(\3\2\4\)")),
)
_MAX_TOKENS = 80
_SHORTLIST = 150
_WEAK = 0.3
_GLUE = frozenset({"of", "eq", "iff", "is", "to", "std", "self", "left", "right", "get"})
# The weights of the final score. Coverage of the sentence has weight 1.
_EXPLAINED, _SIMILAR, _DISTANCE = 0.4, 0.3, 0.06


class _Concept(NamedTuple):
    terms: dict[str, float]
    weight: float = 1.0


def _tokens(text: str) -> list[str]:
    return [
        part
        for token in _TOKEN.findall(_HYPHEN.sub(" ", text))
        for part in (words(token) if token.isascii() and token.isalpha() else [token])
    ]


def _phrases() -> dict[tuple[str, ...], list[str]]:
    phrases: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for names, sayings in GLOSSARY:
        for saying in sayings:
            phrases[tuple(map(stem, _tokens(saying)))] += map(stem, names)
    return dict(phrases)


_PHRASES = _phrases()
_LONGEST = max(map(len, _PHRASES))
_SAYINGS = {names[0]: sayings[0] for names, sayings in GLOSSARY if sayings[0][0].isalpha()}


def _concepts(tokens: Sequence[str]) -> Iterator[_Concept]:
    stems = [stem(token) for token in tokens]
    start = 0
    while start < len(tokens):
        ends = range(min(start + _LONGEST, len(tokens)), start, -1)
        end = next((end for end in ends if tuple(stems[start:end]) in _PHRASES), start + 1)
        terms = dict.fromkeys(_PHRASES.get(tuple(stems[start:end]), []), 1.0)
        word = tokens[start].removeprefix("\\")
        if end > start + 1:
            yield _Concept(terms)
            # A docstring would have the phrase's own words.
            spelled = (token for token in tokens[start:end] if token not in FILLER)
            yield from (_Concept({stem(t): 1.0}, _WEAK) for t in spelled if len(t) > 2)
        elif word.isalpha() and word.isascii() and len(word) > 1:
            if word not in FILLER:
                yield _Concept(
                    terms if terms and word != tokens[start] else terms | {stem(word): 1.0}
                )
            elif word in ("and", "or", "left", "right", "two", "if", "some"):
                yield _Concept({word: 1.0}, _WEAK)
        elif terms:
            yield _Concept(terms)
        start = end


def _weighted(catalog: Catalog, tokens: Sequence[str]) -> list[_Concept]:
    """Each concept once, its weight multiplied by its rarity."""

    def count(term: str) -> int:
        return sum(len(index.meaning.rows(term)) for index in catalog.indexes)

    compounds = [_Concept({stem(a + b): 1.0}, _WEAK) for a, b in pairwise(tokens) if len(a) > 2]
    unique: dict[frozenset[str], _Concept] = {}
    for terms, weight in sorted([*_concepts(tokens), *compounds], key=lambda c: c.weight):
        counts = {term: number for term in terms if (number := count(term))}
        if counts:
            # A rare way to say a common thing is no more telling than the common way.
            rarity = catalog.rarity(max(counts.values()))
            unique[frozenset(counts)] = _Concept({t: terms[t] for t in counts}, weight * rarity)
    return list(unique.values())


def rank_meanings(catalog: Catalog, query: str, model: Model | None, limit: int) -> list[str]:
    bare = re.sub(r"[\s{}]", "", query)
    tokens = _tokens(query)[:_MAX_TOKENS] + [law for law, form in _LAWS if form.search(bare)]
    concepts = _weighted(catalog, tokens)
    total = sum(concept.weight for concept in concepts)
    scores: dict[LibraryIndex, Scores] = {}

    def select(index: LibraryIndex) -> tuple[Rows, Scores]:
        covered = scores[index] = np.zeros(len(index), np.float32)
        in_name = np.zeros(len(index), np.uint8)
        for terms, weight in concepts:
            if not (present := [term for term in terms if term in index.meaning]):
                continue
            rows, found = index.meaning.rows(present[0]), index.meaning.weights(present[0])
            if present[1:]:
                strongest = np.zeros(len(index), np.uint8)
                for term in present:
                    rows = index.meaning.rows(term)
                    strongest[rows] = np.maximum(strongest[rows], index.meaning.weights(term))
                rows = np.flatnonzero(strongest)
                found = strongest[rows]
            covered[rows] += np.float32(weight / total / 100) * found
            in_name[rows[found >= IN_NAMESPACE]] += 1
        rows = np.flatnonzero(covered > 0.4 * covered.max(initial=0))
        explained = np.minimum(in_name[rows] / np.maximum(index.length[rows], 1), 1)
        covered[rows] -= _DISTANCE * catalog.distance(index, rows)
        return rows, -covered[rows] - _EXPLAINED * explained

    said = {term for concept in concepts for term in concept.terms}
    content = [token for token in tokens if len(token) > 1 and token not in FILLER]
    sentence = model.text([token.removeprefix("\\") for token in content]) if model else None

    def cost(entry: CatalogEntry) -> float:
        score = scores[entry.library][entry.row] + _EXPLAINED * _explained(entry.name, said)
        if model is not None and sentence is not None:
            score += _SIMILAR * float(_embedded(model, entry.name) @ sentence)
        return -float(score)

    shortlist = catalog.cheapest(_SHORTLIST, select)
    return list(dict.fromkeys(entry.name for entry in sorted(shortlist, key=cost)))[:limit]


def _explained(name: str, said: set[str]) -> float:
    """The share of a name's words that the sentence has."""
    explained = total = 0.0
    for part in re.split(r"[._]", name):
        whole = stem(part.lower()) in said
        for word in words(part):
            weight = _WEAK if word in _GLUE else 1.0
            total += weight
            explained += weight * (whole or stem(word) in said)
    return explained / (total or 1)


@lru_cache(maxsize=4096)
def _embedded(model: Model, name: str) -> Scores:
    """The name put into words."""
    return model.text([_SAYINGS.get(word, word) for word in words(name) if word not in _GLUE])
