"""Ranks declarations against a query in English, LaTeX or Lean.

The query's terms choose a shortlist. A declaration's score is the weighted sum of its features.
`python -m tools.fit_ranking` finds the weights.
"""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import orjson

from lean_mcp.search.index.catalog import Catalog, CatalogEntry
from lean_mcp.search.index.index_arrays import KINDS
from lean_mcp.search.index.library_index import LibraryIndex
from lean_mcp.search.rank.features import Features, Question, content

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
_WEIGHTS: dict[str, float] = orjson.loads(WEIGHTS_FILE.read_bytes())
_SHORTLIST = 250
_SENTENCE_END = re.compile(r"(?<=[.:])(?<!\.[a-z]\.)\s+(?=[A-Z*-])")


def shortlist(catalog: Catalog, query: str) -> tuple[list[CatalogEntry], Features]:
    """Candidates, and for each feature its value for each of them."""
    question = Question(catalog, query)
    groups: defaultdict[LibraryIndex, list[CatalogEntry]] = defaultdict(list)
    for entry in catalog.cheapest(_SHORTLIST, question.rough_costs):
        groups[entry.library].append(entry)
    if not groups:
        return [], {}
    tables = [
        question.features(index, np.array([entry.row for entry in group]))
        for index, group in groups.items()
    ]
    features = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    return [entry for group in groups.values() for entry in group], features


def rank_meanings(catalog: Catalog, query: str, limit: int) -> dict[str, str | None]:
    """Names, the best first, each with its `explanation`."""
    entries, features = shortlist(catalog, query)
    scores = np.zeros(len(entries))
    for name, values in features.items():
        scores += _WEIGHTS[name] * values
    ranked: dict[str, str | None] = {}
    for number in np.argsort(-scores, kind="stable"):
        if len(ranked) == limit:
            break
        ranked.setdefault(entries[number].name, explanation(entries[number], query))
    return ranked


def explanation(entry: CatalogEntry, query: str) -> str | None:
    """The first sentence of the docstring, if it adds something.

    A signature says what a theorem means, but not why it was found, nor what a definition is.
    """
    sentence = _SENTENCE_END.split(entry.summary)[0]
    news = set(content(sentence)) - set(content(entry.name))
    if KINDS[entry.library.kind[entry.row]] in ("theorem", "instance"):
        return sentence if news.intersection(content(query)) else None
    return sentence if len(news) > 1 else None
