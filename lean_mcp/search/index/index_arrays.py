"""Turns the records of a library's modules into the arrays of a `LibraryIndex`.

Run as a program, it does so for the records that stdin lists, so that the work takes nothing from
the server's process.
"""

import hashlib
import os
import sys
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from lean_mcp.engine.operations.searching import IndexedDeclaration, ModuleRecord
from lean_mcp.search.index.module_records import index_file, load_record
from lean_mcp.search.words import component_terms, squash, stem, words
from lean_mcp.system import posix

NICENESS = 10
# How much a word says about a declaration, in percent, by where it stands.
IN_NAME, IN_NAMESPACE, _IN_SUMMARY, _IN_STATEMENT, _IN_DOC = 100, 95, 80, 55, 35
_NUMERALS = {"0": "zero", "1": "one", "2": "two"}
_IGNORED_CONSTANTS = ("OfNat.", "DFunLike.", "outParam", "optParam", "autoParam")
# Provers rarely want the compiler's own declarations, and they outnumber the library's.
_PENALTIES = (("Lean.", 3.0), ("Std.Tactic.", 2.0), ("Init.Grind.", 2.0), ("Std.", 0.7))
_INTERNAL = frozenset({"Internal", "Impl", "Raw", "Raw₀", "Linear", "Omega", "Tactic", "Meta"})
FIELDS = ("words", "meaning", "symbols")


def fingerprint(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


class _PostingsBuilder:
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
        # One number for each entry (term, row, weight) sorts much faster than three arrays.
        terms, lengths = np.array(self._terms, np.int64), np.diff(self._starts)
        rows = np.repeat(np.arange(len(lengths)), lengths)
        entries = terms << 36 | rows << 8 | np.array(self._weights)
        entries.sort()
        starts = np.searchsorted(entries, np.arange(len(self.columns) + 1) << 36)
        kept: dict[str, NDArray[Any]] = {
            "data": entries.astype(np.uint8),
            "rows": (entries >> 8 & (1 << 28) - 1).astype(np.int32),
            "starts": starts.astype(np.int32),
        }
        return {f"{field}.{part}": values for part, values in kept.items()}


@lru_cache(maxsize=1 << 16)
def _statement_terms(constant: str) -> dict[str, int]:
    parts = _NUMERALS.get(constant, constant).split(".")
    if constant.startswith(_IGNORED_CONSTANTS) or any(part.startswith("inst") for part in parts):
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


def build_arrays(records: Iterable[tuple[str, ModuleRecord]]) -> dict[str, NDArray[Any]]:
    matrices = {field: _PostingsBuilder() for field in FIELDS}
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


def save_arrays(arrays: dict[str, NDArray[Any]], path: Path) -> None:
    with index_file(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


if __name__ == "__main__":
    posix.lower_priority(os.getpid(), NICENESS)
    listed = orjson.loads(sys.stdin.buffer.read())
    built = build_arrays((module, load_record(Path(path))) for module, path in listed)
    save_arrays(built, Path(sys.argv[1]))
