"""Ranks declarations against a query in English, LaTeX or Lean.

The query's words and its vector each choose a shortlist. A declaration's score is the weighted sum
of its features. `python -m tools.fit_ranking` finds the weights.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import orjson

from lean_mcp.search.index.catalog import Catalog, CatalogEntry
from lean_mcp.search.index.descriptions import spelled, text_to_embed
from lean_mcp.search.index.encoder import Encoder
from lean_mcp.search.index.index_arrays import KINDS
from lean_mcp.search.index.library_index import NOTHING, LibraryIndex, Rows, Scores
from lean_mcp.search.index.vectors import Vectors
from lean_mcp.search.rank.features import Features, ReadQuery, content

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
_WEIGHTS: dict[str, dict[str, float]] = orjson.loads(WEIGHTS_FILE.read_bytes())
_BY_WORDS, _BY_VECTOR = 250, 100
# How many declarations that have no vector yet are embedded during a search.
_EMBEDDED_NOW = 24
# Some vector is always the nearest, even to nonsense.
_LEAST_SIMILARITY = 0.4
_SENTENCE_END = re.compile(r"(?<=[.:])(?<!\.[a-z]\.)\s+(?=[A-Z*-])")


class Embeddings(Protocol):
    @property
    def encoder(self) -> Encoder | None: ...
    @property
    def vectors(self) -> Mapping[LibraryIndex, Vectors]: ...


class Shortlist(NamedTuple):
    entries: list[CatalogEntry]
    features: Features
    """A value for each entry."""

    def order(self) -> list[int]:
        """The best first."""
        weights = _WEIGHTS["with vectors" if "similarity" in self.features else "by words"]
        scores = sum(weight * self.features[name] for name, weight in weights.items())
        return list(np.argsort(-np.asarray(scores), kind="stable"))


def shortlist(catalog: Catalog, query: str, embeddings: Embeddings | None) -> Shortlist:
    question = ReadQuery(catalog, query)
    encoder = embeddings.encoder if embeddings else None
    vectors = embeddings.vectors if embeddings and encoder else {}
    asked = encoder.encode([spelled(query)])[0] if encoder else np.zeros(0)

    def by_vector(index: LibraryIndex) -> tuple[Rows, Scores]:
        if index not in vectors:
            return NOTHING
        rows = vectors[index].nearest(asked)
        similarity = vectors[index].similarity(asked, rows)
        near = similarity > _LEAST_SIMILARITY
        return rows[near], 0.02 * catalog.distance(index, rows[near]) - similarity[near]

    chosen: defaultdict[LibraryIndex, set[int]] = defaultdict(set)
    for count, select in ((_BY_WORDS, question.rough_costs), (_BY_VECTOR, by_vector)):
        for entry in catalog.cheapest(count, select):
            chosen[entry.library].add(entry.row)
    if not chosen:
        return Shortlist([], {})
    groups = {index: np.array(sorted(rows)) for index, rows in chosen.items()}
    tables = [question.features(index, rows) for index, rows in groups.items()]
    found = Shortlist(
        [CatalogEntry(0, index, row) for index, rows in groups.items() for row in rows.tolist()],
        {name: np.concatenate([table[name] for table in tables]) for name in tables[0]},
    )
    if encoder:
        similarity = np.concatenate(
            [
                vectors[index].similarity(asked, rows) if index in vectors else rows * np.nan
                for index, rows in groups.items()
            ]
        )
        if lacking := [n for n in found.order() if np.isnan(similarity[n])][:_EMBEDDED_NOW]:
            texts = [
                text_to_embed(found.entries[n].name, found.entries[n].summary) for n in lacking
            ]
            similarity[lacking] = encoder.encode(texts) @ asked
        found.features["similarity"] = np.nan_to_num(similarity, nan=np.nanmin(similarity))
    return found


def rank_meanings(
    catalog: Catalog, query: str, embeddings: Embeddings | None, limit: int
) -> dict[str, str | None]:
    """Names, the best first. Each has its docstring's first sentence, if that adds something."""
    found = shortlist(catalog, query, embeddings)
    ranked: dict[str, str | None] = {}
    for number in found.order() if found.entries else ():
        if len(ranked) == limit:
            break
        entry = found.entries[number]
        ranked.setdefault(entry.name, explanation(entry, query))
    return ranked


def explanation(entry: CatalogEntry, query: str) -> str | None:
    """A signature says what a theorem means, but not why it was found, nor what a definition is."""
    sentence = _SENTENCE_END.split(entry.summary)[0]
    news = set(content(sentence)) - set(content(entry.name))
    if KINDS[entry.library.kind[entry.row]] in ("theorem", "instance"):
        return sentence if news.intersection(content(query)) else None
    return sentence if len(news) > 1 else None
