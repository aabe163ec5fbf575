"""Tells when two statements are the same up to names, from the terms in a worker's export.

A shape is a hash of a type, without the names of its variables and universes, the brackets of its
binders, or the proofs inside it. `Exporter/Data.lean` writes the data. A wrong match could
waste a step but never pass the judge.
"""

import hashlib
from collections.abc import Iterable

from safeverify.worker_export import Export

Row = list[int]

_STRING, _NUMBER, _PARAMETER = 1, 2, 6
_APPLICATION, _SORT, _CONSTANT, _PROJECTION, _PROOF, _INDUCTIVE = 7, 9, 10, 16, 17, 22
_DEFINITION = 21
_SIZES = {2: 2, 3: 1, 4: 2, 5: 2, 6: 1, 7: 2, 8: 1, 9: 1, 11: 2, 12: 2, 13: 3, 14: 1, 16: 3, 17: 1}
# The numbers before a counted list, and after it.
_AROUND = {1: (1, 0), 10: (1, 0), 15: (0, 0), 18: (1, 2), 19: (1, 2), 20: (1, 3), 21: (1, 4)}
_OF_TERMS = {7, 11, 12, 13}


class Shapes:
    def __init__(self, export: Export) -> None:
        self._names = [""]
        self._levels: list[Row] = [[0]]
        self._terms: list[Row] = []
        self._declarations: list[Row] = []
        self._read(list(map(int, export.data.split())))
        # A matcher is named after whichever declaration first needed it.
        self._auxiliary = {
            row[1]: row[-3]
            for item, row in zip(export.items, self._declarations, strict=True)
            if item.origin == "auxiliary" and row[0] == _DEFINITION and ".match_" in item.name
        }

    def of(self, item: int) -> tuple[str, str]:
        """The shape of a theorem, and that of `p` if it states `¬ p`."""
        row = self._declarations[item]
        statement = row[3 + row[2]]
        tag, *parts = self._terms[statement]
        head = self._terms[parts[0]] if tag == _APPLICATION else [0]
        negative = head[0] == _CONSTANT and self._names[head[1]] == ".Not"
        return self._shape(statement), self._shape(parts[1]) if negative else ""

    def _read(self, numbers: list[int]) -> None:
        at = 0
        while tag := numbers[at]:
            if tag in _SIZES:
                end = at + 1 + _SIZES[tag]
            elif tag == _INDUCTIVE:
                end = at + 4 + numbers[at + 1]
                for _ in range(numbers[end - 1]):
                    end += 3 + 2 * numbers[end + 2]
                end += 1
            else:
                before, after = _AROUND[tag]
                end = at + 2 + before + numbers[at + 1 + before] + after
            row, at = numbers[at:end], end
            if tag <= _NUMBER:
                part = "".join(map(chr, row[3:])) if tag == _STRING else row[2]
                self._names.append(f"{self._names[row[1]]}.{part}")
            elif tag <= _PARAMETER:
                self._levels.append(row)
            else:
                (self._terms if tag <= _PROOF else self._declarations).append(row)

    def _shape(self, root: int) -> str:
        universes: dict[int, int] = {}
        done: dict[int, str] = {}

        def level(index: int) -> object:
            tag, *parts = self._levels[index]
            if tag == _PARAMETER:
                return universes.setdefault(parts[0], len(universes))
            return (tag, *map(level, parts))

        # Terms can be deeper than Python's stack.
        pending = [root]
        while pending:
            tag, *parts = self._terms[index := pending[-1]]
            below = parts if tag in _OF_TERMS else parts[2:] if tag == _PROJECTION else []
            if missing := [term for term in below if term not in done]:
                pending += reversed(missing)
                continue
            own: Iterable[object] = () if below or tag == _PROOF else parts
            if tag == _SORT:
                own = [level(parts[0])]
            elif tag == _PROJECTION:
                own = [parts[1]]
            elif tag == _CONSTANT:
                value = self._auxiliary.get(parts[0])
                name = self._names[parts[0]] if value is None else self._shape(value)
                own = [name, *map(level, parts[2:])]
            text = repr((tag, *own, *(done[term] for term in below)))
            done[index] = hashlib.blake2b(text.encode(), digest_size=12).hexdigest()
            pending.pop()
        return done[root]
