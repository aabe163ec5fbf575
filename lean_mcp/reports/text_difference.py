"""The difference between two texts, by line and then by word."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

_CONTEXT = 6
_MOST_WORDS = 2000  # Matching takes quadratic time.
_WORD = re.compile(r"\w+|\W")

Sign = Literal["-", "+", " ", "…"]


@dataclass(frozen=True)
class Line:
    sign: Sign
    """`…` stands for lines that are the same."""
    pieces: list[tuple[str, bool]]
    """Each with whether the other side lacks it."""


def difference(before: str, after: str) -> Iterator[Line]:
    olds, news = (text.split("\n") if text else [] for text in (before, after))
    for how, i, j, k, m in SequenceMatcher(None, olds, news).get_opcodes():
        if how != "equal":
            yield from _replaced(olds[i:j], news[k:m])
        elif (hidden := j - i - 2 * _CONTEXT) > 1:
            yield from _whole(" ", olds[i : i + _CONTEXT])
            yield from _whole("…", [f"{hidden} unchanged lines"])
            yield from _whole(" ", olds[j - _CONTEXT : j])
        else:
            yield from _whole(" ", olds[i:j])


def _whole(sign: Sign, lines: list[str]) -> list[Line]:
    return [Line(sign, [(line, False)]) for line in lines]


def _replaced(olds: list[str], news: list[str]) -> list[Line]:
    was, now = (_WORD.findall("\n".join(lines)) for lines in (olds, news))
    if not (was and now) or len(was) + len(now) > _MOST_WORDS:
        return _whole("-", olds) + _whole("+", news)
    removed, added = [Line("-", [])], [Line("+", [])]
    for how, i, j, k, m in SequenceMatcher(None, was, now).get_opcodes():
        for lines, words in ((removed, was[i:j]), (added, now[k:m])):
            first, *rest = "".join(words).split("\n")
            lines[-1].pieces.append((first, how != "equal"))
            lines += [Line(lines[0].sign, [(text, how != "equal")]) for text in rest]
    return removed + added
