"""The order in which to judge attempts. It changes how long that takes, and no verdict."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")

_SEARCHES = re.compile(r"nlinarith|interval_cases|aesop|simp_all|decide|grind|(?:exact|apply|rw)\?")
_MOST_COST = 8
_COMPARED_LINES = 200


def likely_cost(code: str) -> int:
    """Grows with the tactics that search, since they cause most timeouts."""
    return min(len(_SEARCHES.findall(code)), _MOST_COST)


@dataclass
class _Start:
    """Some lines that texts start with."""

    cost: int = 0
    """Of the costliest of those texts."""
    longer: dict[str, "_Start"] = field(default_factory=dict)


def slow_first(attempts: Iterable[T], code: Callable[[T], str]) -> list[T]:
    """Texts with a common start stay together, and within that the likely slow ones come first."""
    root, paths = _Start(), []
    for attempt in attempts:
        text, start, path = code(attempt), root, []
        cost = likely_cost(text)
        for line in text.split("\n", _COMPARED_LINES):
            start = start.longer.get(line) or start.longer.setdefault(line, _Start())
            start.cost = max(start.cost, cost)
            path.append((start, line))
        paths.append((path, attempt))
    paths.sort(key=lambda entry: [(-start.cost, line) for start, line in entry[0]])
    return [attempt for _, attempt in paths]
