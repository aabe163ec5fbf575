"""What a build does not hold: examples, and a `sorry` that reaches no declaration.

These are found in the text of the files that have changed, and can only add to a review.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeVar

from lean_mcp.api.tokens import outermost, tokens
from lean_mcp.problems.audit.assumptions import AssumptionKind, Assumptions, kind_of
from lean_mcp.problems.audit.declaration_graph import DeclarationGraph

T = TypeVar("T")

_WORDS: dict[str, AssumptionKind] = {
    **dict.fromkeys(("sorry", "admit", "sorryAx"), "sorry"),
    **dict.fromkeys(("native_decide", "native", "bv_decide", "bv_check"), "native"),
}
_LONGEST_STATEMENT = 20_000
_CASE = re.compile(r"\| .*=>")


@dataclass(frozen=True)
class Passage:
    kind: AssumptionKind | None
    """None for the statement of an example."""
    path: str
    line: int
    text: str


def statement_of(text: str) -> str:
    """A theorem without its docstring and proof. Other text is given as it is."""
    start, binders, has_cases = None, 0, False
    for token in outermost(text):
        if start is None and token.kind != "comment":
            start = token.start
        binders += token.text in ("let", "have", "letI", "haveI")
        has_cases |= token.text in ("match", "fun", "λ", "matches")
        is_case = token.first and not (has_cases or binders) and _CASE.match(text, token.start)
        is_value = token.text == ":=" and (binders := binders - 1) < 0
        if token.text == "where" or is_value or is_case:
            return text[start : token.start].rstrip()
    return text[start:]


def loose_words(
    graph: DeclarationGraph, assumptions: Assumptions, paths: set[str], *, bv_decide: bool
) -> Iterator[Passage]:
    """Each `sorry` or native tactic in these files that no declaration accounts for."""
    covered: dict[tuple[str, str], list[range]] = defaultdict(list)
    for vertex in graph.stated:
        if vertex.path in paths and (place := vertex.built.range):
            for known in {"native", *map(kind_of, assumptions.direct(vertex))}:
                covered[vertex.path, known].append(range(place[0], place[2] + 1))
    for path in sorted(paths & graph.build.sources.keys()):
        text = graph.build.sources[path]
        for token in tokens(text) if any(word in text for word in _WORDS) else ():
            kind = _WORDS.get(token.text)
            option = token.text != "native" or text[token.start - 1] == "+"
            if kind and option and not (bv_decide and token.text.startswith("bv_")):
                line = text.count("\n", 0, token.start) + 1
                if not any(line in lines for lines in covered.get((path, kind), ())):
                    yield Passage(kind, path, line, text.split("\n", line)[line - 1].strip())


def examples(sources: Mapping[str, str], paths: set[str]) -> Iterator[Passage]:
    for path in sorted(paths & sources.keys()):
        text = sources[path]
        read = tokens(text) if "example" in text else iter(())
        for token in takewhile(lambda token: token.text != "#exit", read):
            if token.text == "example":
                rest = text[token.start : token.start + _LONGEST_STATEMENT]
                end = next((t.start for t in tokens(rest) if t.start and not t.column), None)
                line = text.count("\n", 0, token.start) + 1
                yield Passage(None, path, line, statement_of(rest[:end]).strip())


def lacking(
    these: Iterator[Passage], others: Iterator[Passage], respell: Callable[[str], str] = str
) -> Iterator[Passage]:
    """Those of `these` that are not among the `others`, whatever their file and layout."""

    def words(passage: Passage) -> tuple[str, ...]:
        return tuple(respell(t.text) for t in tokens(passage.text) if t.kind != "comment")

    left = [(words(passage), passage) for passage in these]
    spare = Counter((words(passage), passage.path) for passage in others)
    left = [found for found in left if not _take(spare, (found[0], found[1].path))]
    elsewhere = Counter(text for text, _ in spare.elements())
    return (passage for text, passage in left if not _take(elsewhere, text))


def _take(counts: Counter[T], key: T) -> bool:
    counts[key] -= 1
    return counts[key] >= 0
