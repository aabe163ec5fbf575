"""The search index of one library, as arrays that load quickly. Rows are declarations."""

import os
import re
import sys
import zipfile
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from cachetools import LRUCache
from numpy.typing import NDArray

from lean_mcp.engine.operations.searching import ModuleRecord
from lean_mcp.search.index.index_arrays import FIELDS, build_arrays, fingerprint, save_arrays

Rows = NDArray[np.integer[Any]]
Scores = NDArray[np.floating[Any]]

NOTHING: tuple[Rows, Scores] = (np.zeros(0, np.intp), np.zeros(0, np.float32))


class Postings:
    """For each term, the rows that have it and its weight in each."""

    def __init__(
        self, terms: list[str], starts: Rows, rows: Rows, weights: NDArray[np.uint8]
    ) -> None:
        """The n-th term has `rows` and `weights` from `starts[n]` up to `starts[n + 1]`."""
        self.terms = terms
        self._starts, self._rows, self._weights = starts, rows, weights
        self._columns = {term: column for column, term in enumerate(terms)}

    def __contains__(self, term: str) -> bool:
        return term in self._columns

    def starting(self, prefix: str) -> list[str]:
        terms = self._sorted
        return terms[bisect_left(terms, prefix) : bisect_left(terms, prefix + chr(sys.maxunicode))]

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.terms)

    def rows(self, term: str) -> Rows:
        return self._rows[self._span(term)]

    def weights(self, term: str) -> NDArray[np.uint8]:
        return self._weights[self._span(term)]

    def counts(self, size: int) -> Rows:
        """How many terms each of `size` rows has."""
        return np.bincount(self._rows, minlength=size).astype(np.int16)

    def weights_at(self, term: str, rows: Rows) -> NDArray[np.uint8]:
        """0 for a row that lacks the term."""
        if not len(having := self.rows(term)):
            return np.zeros(len(rows), np.uint8)
        places = np.searchsorted(having, rows.astype(having.dtype)) % len(having)
        found: NDArray[np.uint8] = self.weights(term)[places] * (having[places] == rows)
        return found

    def _span(self, term: str) -> slice:
        if (column := self._columns.get(term)) is None:
            return slice(0)
        return slice(*self._starts[column : column + 2])


class LibraryIndex:
    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Use `build` or `load`."""
        lists = orjson.loads(arrays["lists"].tobytes())
        self.names: list[str] = lists["names"]
        self.modules: list[str] = lists["modules"]
        self.tactics: dict[str, str] = lists["tactics"]
        """The module that introduces each tactic."""
        self.endings: dict[int, list[str]] = dict(lists["endings"])
        """The squashed last components, by their length."""
        self.words, self.meaning, self.symbols = (
            Postings(
                lists[field], *(arrays[f"{field}.{part}"] for part in ("starts", "rows", "data"))
            )
            for field in FIELDS
        )
        self.module: Rows = arrays["module"]
        self.length: Rows = arrays["length"]
        """The number of words in the name."""
        self.depth: Rows = arrays["depth"]
        self.mentions: Rows = arrays["mentions"]
        """The number of constants in the type."""
        self.deprecated: NDArray[np.bool_] = arrays["deprecated"]
        self.penalty: Scores = arrays["penalty"]
        """From 0, for what a prover is likely to want, to about 5."""
        self.kind: Rows = arrays["kind"]
        """A place in `KINDS`."""
        self.size: Rows = arrays["size"]
        """The number of terms in the statement."""
        self._summaries, self._summary_starts = arrays["summaries"], arrays["summary_starts"]
        self.documented: NDArray[np.bool_] = np.diff(self._summary_starts) > 0
        self._identity, self._ending = arrays["identity"], arrays["ending"]
        self._cited, self._citations = arrays["cited"], arrays["citations"]
        self._masks: LRUCache[frozenset[str], NDArray[np.bool_]] = LRUCache(8)
        self.popularity: Scores = np.zeros(len(self), np.float32)
        """The logarithm of how often a declaration is used, once `count_uses` has counted."""

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def build(
        cls, records: Iterable[tuple[str, ModuleRecord]], keep: Path | None = None
    ) -> "LibraryIndex":
        """With `keep`, it is also written there if the disk allows."""
        arrays = build_arrays(records)
        if keep:
            with suppress(OSError):
                save_arrays(arrays, keep)
        return cls(arrays)

    @classmethod
    def load(cls, path: Path) -> "LibraryIndex | None":
        """None if the file is absent, or was damaged from outside."""
        try:
            with np.load(path) as arrays:
                index = cls(arrays)
        except (FileNotFoundError, NotADirectoryError, zipfile.BadZipFile, EOFError, ValueError):
            return None
        with suppress(OSError):
            os.utime(path)  # It is in use, so pruning spares it.
        return index

    def count_uses(self, indexes: Sequence["LibraryIndex"]) -> None:
        """Counts the uses that `indexes` make of these declarations."""
        uses = np.zeros(len(self), np.float32)
        order = np.argsort(self._identity)
        known = self._identity[order]
        for other in indexes if len(self) else ():
            places = np.searchsorted(known, other._cited) % len(self)
            here = known[places] == other._cited
            uses[order[places[here]]] += other._citations[here]
        self.popularity = np.log1p(uses)

    def ending_in(self, ending: str) -> Rows:
        """The rows whose last component is `ending`, once squashed."""
        return np.flatnonzero(self._ending == fingerprint(ending))

    def named(self, name: str) -> Rows:
        return np.flatnonzero(self._identity == fingerprint(name))

    def module_of(self, row: int) -> str:
        return self.modules[int(self.module[row])]

    def summary(self, row: int) -> str:
        """The first paragraph of the docstring, on one line."""
        start, end = self._summary_starts[row : row + 2]
        return bytes(self._summaries[start:end]).decode()

    @cached_property
    def breadth(self) -> Rows:
        """How many terms of the search by meaning each row has."""
        return self.meaning.counts(len(self))

    def within(self, modules: frozenset[str]) -> NDArray[np.bool_]:
        if (mask := self._masks.get(modules)) is None:
            wanted = np.array([module in modules for module in self.modules], bool)
            mask = self._masks[modules] = wanted[self.module]
        return mask

    def containing(self, part: str) -> Rows:
        """The rows whose name, in lower case, holds `part`."""
        text, ends = self._lowered
        places = [found.start() for found in re.finditer(re.escape(part), text)]
        return np.unique(np.searchsorted(ends, places, side="right"))

    @cached_property
    def _lowered(self) -> tuple[str, Rows]:
        names = [f"{name.lower()}\0" for name in self.names]
        return "".join(names), np.cumsum([len(name) for name in names])


def best(rows: Rows, costs: Scores, count: int) -> tuple[Rows, Scores]:
    """The `count` cheapest of `rows` with their costs, in no order."""
    if len(rows) <= count:
        return rows, costs
    chosen = np.argpartition(costs, count)[:count]
    return rows[chosen], costs[chosen]
