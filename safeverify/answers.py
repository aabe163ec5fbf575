"""Answer holes.

An answer passes without review if it is, term for term, what the problem's own context makes of a
literal or of the operator's answer. So the problem is elaborated again with that text in the hole.
A numeral with a doctored instance therefore does not count as a literal.
"""

import re
from collections.abc import Iterable, Iterator, Mapping

from safeverify.problem import Problem
from safeverify.verdict import Policy
from safeverify.worker_export import Export

_NUMERAL = re.compile(r"[0-9]+(e-?[0-9]+)?")
_DEEPEST = 100


def expected_texts(problem: Problem, submission: Export, policy: Policy) -> list[str]:
    """The problem's text with the submitted literals in its holes, and with the operator's."""
    offered = {item.name: item.literal for item in submission.items if item.literal}
    names = [problem.items[i].name for i in problem.holes]
    literals = {name: text for name in names if (text := literal_text(offered.get(name, ())))}
    supplied = {name: policy.answers[name] for name in names if name in policy.answers}
    return [_filled(problem, answers) for answers in (literals, supplied) if answers]


def literal_text(tokens: Iterable[tuple[str, str]]) -> str | None:
    """Lean text for a worker's description of a literal. Whatever it sends, this is a literal."""
    stream = iter(tokens)
    try:
        return _literal(next(stream), stream, 0)
    except (StopIteration, ValueError):
        return None


def _literal(token: tuple[str, str], rest: Iterator[tuple[str, str]], depth: int) -> str:
    def part() -> str:
        if depth == _DEEPEST:
            raise ValueError("nested too deeply")
        return _literal(next(rest), rest, depth + 1)

    match token:
        case ("numeral" | "raw" as kind, digits) if _NUMERAL.fullmatch(digits):
            return digits if kind == "numeral" else f"(nat_lit {digits})"
        case ("truth", "true" | "false" | "True" | "False" as word):
            return word
        case ("string", text):
            escaped = (f"\\x{ord(c):02x}" if c in '"\\' or c < " " else c for c in text)
            return f'"{"".join(escaped)}"'
        case ("negative", _):
            return f"(-{part()})"
        case ("pair", _):
            return f"({part()}, {part()})"
    elements = []
    while token[0] == "cons":
        elements.append(part())
        token = next(rest)
    if token[0] != "nil":
        raise ValueError("not a literal")
    return f"[{', '.join(elements)}]"


def _filled(problem: Problem, answers: Mapping[str, str]) -> str:
    holes = (problem.items[i] for i in problem.holes)
    places = {hole.body: answers[hole.name] for hole in holes if hole.body and hole.name in answers}
    # The line break ends a comment that the answer may close with.
    return problem.source_with({place: f"({answer}\n)" for place, answer in places.items()})
