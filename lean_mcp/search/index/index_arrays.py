"""Turns the records of a library's modules into the arrays of a `LibraryIndex`.

Run as a program, it does so for the records that stdin lists, so that the work takes nothing from
the server's process.
"""

import hashlib
import os
import re
import sys
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

import numpy as np
import orjson
from numpy.typing import NDArray

from lean_mcp.engine.operations.searching import DeclarationKind, ModuleRecord
from lean_mcp.search.index.descriptions import describe
from lean_mcp.search.index.module_records import index_file, load_record
from lean_mcp.search.words import squash, words
from lean_mcp.system import posix

NICENESS = 10
# Provers rarely want the compiler's own declarations, and they outnumber the library's.
_PENALTIES = (("Lean.", 3.0), ("Std.Tactic.", 2.0), ("Init.Grind.", 2.0), ("Std.", 0.7))
_INTERNAL = frozenset({"Internal", "Impl", "Raw", "Raw₀", "Linear", "Omega", "Tactic", "Meta"})
_METAPROGRAM = re.compile(r"^Lean\.(?:Expr|T?Syntax|Meta|Elab|(?:Trailing)?Parser|Macro)", re.M)
FIELDS = ("words", "meaning", "symbols")
KINDS = get_args(DeclarationKind)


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


def _penalty(module: str, name: str, constants: str) -> float:
    parts = name.split(".")
    cost = next((cost for prefix, cost in _PENALTIES if module.startswith(prefix)), 0.0)
    tactic = ".Tactic." in module or _METAPROGRAM.search(constants)
    if tactic or name.startswith("Lean.") or not _INTERNAL.isdisjoint(parts):
        cost = max(cost, 2.0)
    return cost + 2.0 * parts[-1].startswith(("inst", "term", "«term", "tactic"))


def build_arrays(records: Iterable[tuple[str, ModuleRecord]]) -> dict[str, NDArray[Any]]:
    matrices = {field: _PostingsBuilder() for field in FIELDS}
    names: list[str] = []
    modules: list[str] = []
    summaries: list[bytes] = []
    abouts: list[str] = []
    tactics: dict[str, str] = {}
    uses: Counter[str] = Counter()
    endings: defaultdict[int, dict[str, None]] = defaultdict(dict)
    numbers, penalties = array("q"), array("f")
    for module, record in records:
        uses.update(dict(record.uses))
        tactics = dict.fromkeys(record.tactics, module) | tactics if record.tactics else tactics
        for declaration, about in zip(record.declarations, describe(module, record), strict=True):
            name, spelled = declaration.name, words(declaration.name)
            constants = declaration.constants.splitlines()
            matrices["words"].add(dict.fromkeys(spelled, 1))
            matrices["meaning"].add(about.terms)
            summaries.append(about.summary.encode())
            abouts.append(about.about)
            matrices["symbols"].add(dict.fromkeys(constants + declaration.keys.splitlines(), 1))
            names.append(name)
            penalties.append(_penalty(module, name, declaration.constants))
            numbers.extend((len(modules), len(spelled), declaration.depth, len(constants)))
            numbers.append(declaration.deprecated)
            ending = squash(name.rpartition(".")[2])
            endings[len(ending)][ending] = None
            numbers.extend((fingerprint(name), fingerprint(ending), KINDS.index(declaration.kind)))
            numbers.append(about.size)
        modules.append(module)
    columns = np.array(numbers).reshape(-1, 9).T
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
        "kind": columns[7].astype(np.uint8),
        "size": columns[8].astype(np.int16),
        "summaries": np.frombuffer(b"".join(summaries), np.uint8),
        "summary_starts": np.cumsum([0, *map(len, summaries)], dtype=np.int32),
        "abouts": np.frombuffer(zlib.compress(orjson.dumps(abouts), 1), np.uint8),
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
