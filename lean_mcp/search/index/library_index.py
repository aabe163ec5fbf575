"""The records of one library's modules, bound into arrays that load and search quickly.

Rows are declarations. Run as a program, this binds the records that stdin lists, so that the work
takes nothing from the server's process.
"""

import hashlib
import os
import re
import sys
import zipfile
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from cachetools import LRUCache
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from lean_mcp.engine.operations.searching import IndexedDeclaration, ModuleRecord
from lean_mcp.search.index.module_records import (
    index_file,
    load_record,
)
from lean_mcp.search.words import component_terms, squash, stem, words
from lean_mcp.system import posix

Rows = NDArray[np.integer[Any]]
Scores = NDArray[np.floating[Any]]

NOTHING: tuple[Rows, Scores] = (np.zeros(0, np.intp), np.zeros(0, np.float32))
NICENESS = 10
# How much a word says about a declaration, in percent, by where it stands.
IN_NAME, IN_NAMESPACE, _IN_SUMMARY, _IN_STATEMENT, _IN_DOC = 100, 95, 80, 55, 35
_NUMERALS = {"0": "zero", "1": "one", "2": "two"}
_PLUMBING = ("OfNat.", "DFunLike.", "outParam", "optParam", "autoParam")
# Provers rarely want the compiler's own declarations, and they outnumber the library's.
_PENALTIES = (("Lean.", 3.0), ("Std.Tactic.", 2.0), ("Init.Grind.", 2.0), ("Std.", 0.7))
_INTERNAL = frozenset({"Internal", "Impl", "Raw", "Raw₀", "Linear", "Omega", "Tactic", "Meta"})
_FIELDS = ("words", "meaning", "symbols")


def fingerprint(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


class Postings:
    """For each term, the rows that have it and its weight in each."""

    def __init__(self, terms: list[str], matrix: "csc_array[np.uint8]") -> None:
        self.terms = terms
        self._matrix = matrix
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
        return self._matrix.indices[self._span(term)]

    def weights(self, term: str) -> NDArray[np.uint8]:
        return self._matrix.data[self._span(term)]

    def _span(self, term: str) -> slice:
        if (column := self._columns.get(term)) is None:
            return slice(0)
        return slice(*self._matrix.indptr[column : column + 2])


class LibraryIndex:
    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Use `bind` or `load`."""
        lists = orjson.loads(arrays["lists"].tobytes())
        self.names: list[str] = lists["names"]
        self.modules: list[str] = lists["modules"]
        self.tactics: dict[str, str] = lists["tactics"]
        """The module that introduces each tactic."""
        self.endings: dict[int, list[str]] = dict(lists["endings"])
        """The squashed last components, by their length."""
        self.words, self.meaning, self.symbols = (
            Postings(
                lists[field],
                csc_array(
                    (arrays[f"{field}.data"], arrays[f"{field}.rows"], arrays[f"{field}.starts"]),
                    shape=(len(self.names), len(lists[field])),
                ),
            )
            for field in _FIELDS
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
        self._identity, self._ending = arrays["identity"], arrays["ending"]
        self._cited, self._citations = arrays["cited"], arrays["citations"]
        self._masks: LRUCache[frozenset[str], NDArray[np.bool_]] = LRUCache(8)
        self.fame: Scores = np.zeros(len(self), np.float32)
        """The logarithm of how often a declaration is used, once `credit` has counted."""

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def bind(
        cls, records: Iterable[tuple[str, ModuleRecord]], keep: Path | None = None
    ) -> "LibraryIndex":
        """With `keep`, it is also written there if the disk allows."""
        arrays = _arrays(records)
        if keep:
            with suppress(OSError):
                _save(arrays, keep)
        return cls(arrays)

    @classmethod
    def load(cls, path: Path) -> "LibraryIndex | None":
        """None if the file is absent, or was damaged from outside."""
        try:
            with np.load(path) as arrays:
                shelf = cls(arrays)
        except (FileNotFoundError, NotADirectoryError, zipfile.BadZipFile, EOFError, ValueError):
            return None
        with suppress(OSError):
            os.utime(path)  # It is in use, so pruning spares it.
        return shelf

    def credit(self, shelves: Sequence["LibraryIndex"]) -> None:
        """Counts the uses that `shelves` make of these declarations."""
        uses = np.zeros(len(self), np.float32)
        order = np.argsort(self._identity)
        known = self._identity[order]
        for other in shelves if len(self) else ():
            places = np.searchsorted(known, other._cited) % len(self)
            here = known[places] == other._cited
            uses[order[places[here]]] += other._citations[here]
        self.fame = np.log1p(uses)

    def ending_in(self, ending: str) -> Rows:
        """The rows whose last component is `ending`, once squashed."""
        return np.flatnonzero(self._ending == fingerprint(ending))

    def named(self, name: str) -> Rows:
        return np.flatnonzero(self._identity == fingerprint(name))

    def module_of(self, row: int) -> str:
        return self.modules[int(self.module[row])]

    def within(self, modules: frozenset[str]) -> NDArray[np.bool_]:
        if (mask := self._masks.get(modules)) is None:
            wanted = np.array([module in modules for module in self.modules], bool)
            mask = self._masks[modules] = wanted[self.module]
        return mask

    def holding(self, part: str) -> Rows:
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


class _Matrix:
    """Postings in the making, a row at a time."""

    def __init__(self) -> None:
        self.columns: dict[str, int] = {}
        self._terms, self._weights, self._starts = array("i"), array("B"), array("i", [0])

    def add(self, weights: Mapping[str, int]) -> None:
        columns = self.columns
        self._terms.extend([columns.setdefault(term, len(columns)) for term in weights])
        self._weights.extend(weights.values())
        self._starts.append(len(self._terms))

    def arrays(self, field: str) -> dict[str, NDArray[Any]]:
        parts = (np.array(self._weights), np.array(self._terms), np.array(self._starts))
        matrix = csr_array(parts, shape=(len(self._starts) - 1, len(self.columns))).tocsc()
        kept = {"data": matrix.data, "rows": matrix.indices, "starts": matrix.indptr}
        return {f"{field}.{part}": values for part, values in kept.items()}


@lru_cache(maxsize=1 << 16)
def _statement_terms(constant: str) -> dict[str, int]:
    parts = _NUMERALS.get(constant, constant).split(".")
    if constant.startswith(_PLUMBING) or any(part.startswith("inst") for part in parts):
        return {}
    return {term: _IN_STATEMENT for part in parts for term in component_terms(part)}


def _meaning(declaration: IndexedDeclaration, constants: list[str]) -> dict[str, int]:
    """Later places outweigh earlier ones."""
    summary, _, rest = declaration.doc.partition("\n\n")
    *namespaces, last = declaration.name.split(".")
    weights = dict.fromkeys(map(stem, words(rest[:1000])), _IN_DOC)
    for constant in constants:
        weights |= _statement_terms(constant)
    weights |= dict.fromkeys(map(stem, words(summary[:400])), _IN_SUMMARY)
    for namespace in namespaces:
        weights |= dict.fromkeys(component_terms(namespace), IN_NAMESPACE)
    return weights | dict.fromkeys(component_terms(last), IN_NAME)


def _penalty(module: str, name: str) -> float:
    parts = name.split(".")
    cost = next((cost for prefix, cost in _PENALTIES if module.startswith(prefix)), 0.0)
    if name.startswith("Lean.") or not _INTERNAL.isdisjoint(parts):
        cost = max(cost, 2.0)
    return cost + 2.0 * parts[-1].startswith(("inst", "term", "«term", "tactic"))


def _arrays(records: Iterable[tuple[str, ModuleRecord]]) -> dict[str, NDArray[Any]]:
    matrices = {field: _Matrix() for field in _FIELDS}
    names: list[str] = []
    modules: list[str] = []
    tactics: dict[str, str] = {}
    uses: Counter[str] = Counter()
    endings: defaultdict[int, dict[str, None]] = defaultdict(dict)
    numbers, penalties = array("q"), array("f")
    for module, record in records:
        uses.update(dict(record.uses))
        tactics = dict.fromkeys(record.tactics, module) | tactics if record.tactics else tactics
        for declaration in record.declarations:
            name, spelled = declaration.name, words(declaration.name)
            constants = declaration.constants.splitlines()
            matrices["words"].add(dict.fromkeys(spelled, 1))
            matrices["meaning"].add(_meaning(declaration, constants))
            matrices["symbols"].add(dict.fromkeys(constants + declaration.keys.splitlines(), 1))
            names.append(name)
            penalties.append(_penalty(module, name))
            numbers.extend((len(modules), len(spelled), declaration.depth, len(constants)))
            numbers.append(declaration.deprecated)
            ending = squash(name.rpartition(".")[2])
            endings[len(ending)][ending] = None
            numbers.extend((fingerprint(name), fingerprint(ending)))
        modules.append(module)
    columns = np.array(numbers).reshape(-1, 7).T
    lists = {"names": names, "modules": modules, "tactics": tactics}
    terms = {field: list(matrix.columns) for field, matrix in matrices.items()}
    sized = {"endings": [(size, list(group)) for size, group in endings.items()]}
    cited = np.array([fingerprint(name) for name in uses], np.int64)
    order = np.argsort(cited)
    arrays: dict[str, NDArray[Any]] = {
        "lists": np.frombuffer(orjson.dumps(lists | terms | sized), np.uint8),
        "module": columns[0].astype(np.int32),
        "length": columns[1].astype(np.int16),
        "depth": columns[2].astype(np.int16),
        "mentions": columns[3].astype(np.int16),
        "deprecated": columns[4].astype(bool),
        "identity": columns[5].copy(),
        "ending": columns[6].copy(),
        "penalty": np.array(penalties),
        "cited": cited[order],
        "citations": np.array(list(uses.values()), np.float32)[order],
    }
    for field, matrix in matrices.items():
        arrays |= matrix.arrays(field)
    return arrays


def _save(arrays: dict[str, NDArray[Any]], path: Path) -> None:
    with index_file(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


if __name__ == "__main__":
    posix.lower_priority(os.getpid(), NICENESS)
    listed = orjson.loads(sys.stdin.buffer.read())
    bound = _arrays((module, load_record(Path(path))) for module, path in listed)
    _save(bound, Path(sys.argv[1]))
