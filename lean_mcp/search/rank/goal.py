"""The lemmas worth trying on a goal: those whose outline fits, and that speak of what it does."""

import numpy as np

from lean_mcp.engine.operations.searching import GoalShape
from lean_mcp.search.index.catalog import Catalog
from lean_mcp.search.index.library_index import LibraryIndex, Rows, Scores
from lean_mcp.search.words import words


def goal_candidates(catalog: Catalog, shape: GoalShape, query: str, count: int) -> list[str]:
    """A name must have each word of `query`."""

    def rarity(symbol: str) -> float:
        return catalog.rarity(sum(len(index.symbols.rows(symbol)) for index in catalog.indexes))

    keys = sorted((rarity(key) + 3 * key.startswith("⊢"), key) for key in shape.keys)
    constants = {*shape.target, *shape.context}

    def select(index: LibraryIndex) -> tuple[Rows, Scores]:
        fit = np.zeros(len(index), np.float32)
        for weight, key in keys:
            fit[index.symbols.rows(key)] = weight
        shared = np.zeros(len(index), np.int16)
        for constant in constants:
            shared[index.symbols.rows(constant)] += 1
        if catalog.imported is not None and index not in catalog.own:
            fit *= index.within(catalog.imported)
        rows = np.flatnonzero(fit)
        for word in words(query):
            rows = np.intersect1d(rows, index.words.rows(word), assume_unique=True)
        # A lemma about any ring has many constants that the goal lacks, so these cost little.
        foreign = np.sqrt(index.mentions[rows] - shared[rows])
        return rows, catalog.distance(index, rows) + 1.5 * foreign - fit[rows] - 0.3 * shared[rows]

    return list(dict.fromkeys(entry.name for entry in catalog.cheapest(count, select)))
