"""The indexes that one search reads, and how near each declaration is to the user."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lean_mcp.search.index.library_index import LibraryIndex, Rows, Scores, best

_OWN_BONUS = 1.5
_IMPORT_COST = 1.0
_DEPRECATION_COST = 3.0
_POPULARITY_BONUS = 0.2


class CatalogEntry(NamedTuple):
    cost: float
    library: LibraryIndex
    row: int

    @property
    def name(self) -> str:
        return self.library.names[self.row]

    @property
    def module(self) -> str:
        return self.library.module_of(self.row)

    @property
    def summary(self) -> str:
        return self.library.summary(self.row)


@dataclass(frozen=True)
class Catalog:
    indexes: Sequence[LibraryIndex]
    own: Sequence[LibraryIndex] = ()
    """Those of `indexes` that hold the user's declarations."""
    imported: frozenset[str] | None = None
    """The modules that the file imports, if the search is for a file."""
    outdated: Mapping[LibraryIndex, frozenset[str]] = field(default_factory=dict)
    """For an index, the modules that were edited or deleted since it read their build."""

    def current(self, index: LibraryIndex, rows: Rows) -> NDArray[np.bool_]:
        """For each row, whether its module is not `outdated`."""
        if modules := self.outdated.get(index):
            return ~index.within(modules)[rows]
        return np.ones(len(rows), bool)

    def distance(self, index: LibraryIndex, rows: Rows) -> Scores:
        """How unlikely each row is to be wanted, whatever the query. 1 is one spare name word."""
        return self.remoteness(index, rows) - _POPULARITY_BONUS * index.popularity[rows]

    def remoteness(self, index: LibraryIndex, rows: Rows) -> Scores:
        """The same, however much they are used."""
        cost: Scores = index.penalty[rows] + np.float32(_DEPRECATION_COST) * index.deprecated[rows]
        if index in self.own:
            cost -= _OWN_BONUS
        elif self.imported is not None:
            cost += _IMPORT_COST * ~index.within(self.imported)[rows]
        return cost

    def cheapest(
        self, count: int, select: Callable[[LibraryIndex], tuple[Rows, Scores]]
    ) -> list[CatalogEntry]:
        """The best of the rows that `select` gives with their costs, in order."""
        entries = [
            CatalogEntry(cost, index, row)
            for index in self.indexes
            for selected, prices in [select(index)]
            for kept in [self.current(index, selected)]
            for rows, costs in [best(selected[kept], prices[kept], count)]
            for row, cost in zip(rows.tolist(), costs.tolist(), strict=True)
        ]
        entries.sort(key=lambda entry: (entry.cost, entry.row))
        return entries[:count]

    def named(self, name: str) -> Iterator[CatalogEntry]:
        return (
            CatalogEntry(0, index, row)
            for index in self.indexes
            for row in index.named(name).tolist()
        )

    def count(self, term: str) -> int:
        """How many declarations have a term of the search by meaning."""
        return sum(len(index.meaning.rows(term)) for index in self.indexes)

    def rarity(self, count: int) -> float:
        """The inverse document frequency of a term that `count` declarations have."""
        return float(np.log1p(sum(map(len, self.indexes)) / (count + 1)))
