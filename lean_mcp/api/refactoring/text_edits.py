"""Edits of a text by its byte offsets, which are those of Lean's text: with `\\n` line ends."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate

from lean_mcp.api.edit import spliced_all


@dataclass(frozen=True, eq=False)
class Replacement:
    start: int
    stop: int
    text: str = ""


class EditedText:
    """Replacements must not overlap. Those that insert at one place keep their order."""

    def __init__(self, old: bytes, edits: Iterable[Replacement]) -> None:
        self.edits = sorted(edits, key=lambda edit: (edit.start, edit.stop))
        self._old, pieces, done = old, [], 0
        for edit in self.edits:
            pieces += [old[done : edit.start], edit.text.encode()]
            done = edit.stop
        self.data = b"".join([*pieces, old[done:]])
        self._stops = [edit.stop for edit in self.edits]
        growths = (len(edit.text.encode()) - edit.stop + edit.start for edit in self.edits)
        self._growth = [0, *accumulate(growths)]
        self._places = {e: e.start + n for e, n in zip(self.edits, self._growth, strict=False)}

    def place(self, edit: Replacement) -> int:
        """Where its text starts now."""
        return self._places[edit]

    def start_of(self, offset: int) -> int:
        """Where something that started at an offset starts now."""
        return offset + self._growth[bisect_right(self._stops, offset)]

    def stop_of(self, offset: int) -> int:
        """Where something that stopped at an offset stops now."""
        return self.start_of(offset - 1) + 1

    def saved(self, before: str | None) -> str:
        """The same edits in the file's own text. Each line keeps its line end."""

        def chars(offset: int) -> int:
            return len(self._old[:offset].decode())

        changes = [(chars(edit.start), chars(edit.stop), edit.text) for edit in self.edits]
        return spliced_all(before or "", changes)


def line_start(data: bytes, offset: int) -> int:
    return data.rfind(b"\n", 0, offset) + 1


def line_of(data: bytes, offset: int) -> int:
    return data.count(b"\n", 0, offset) + 1


def realigned(data: bytes, edits: Iterable[Replacement], stop: int) -> Iterator[Replacement]:
    """Moves the lines before `stop` that are aligned with something that the edits push aside."""
    by_line: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for edit in edits:
        start = line_start(data, edit.start)
        growth = len(edit.text) - len(data[edit.start : edit.stop].decode())
        by_line[start].append((len(data[start : edit.stop].decode()), growth))
    shifts: Counter[int] = Counter()
    for start, changes in by_line.items():
        for line in re.compile(rb"\n( *)(?=[^ \n])").finditer(data, start, stop):
            before = [growth for column, growth in changes if column <= len(line[1])]
            if not before:
                break
            shifts[line.start(1)] += sum(before)
    for start, shift in shifts.items():
        if shift:
            yield Replacement(start, start + max(-shift, 0), " " * shift)
