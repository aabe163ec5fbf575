"""What went wrong in a batch, for its summary."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import orjson

from lean_mcp.batch.row_store import RowStore
from safeverify.verdict import Rule

_KINDS = 10
_LONGEST_KIND = 80
_LONGEST_CAUSE = 300
_PARTICULARS = [
    (re.compile(r"^(?:unexpected|expected|unterminated) .*"), "syntax error"),
    (re.compile(r"^(unknown (?:identifier|constant)|invalid field)\b.*", re.I), "unknown name"),
    (re.compile(r"(?<=.)(?<![Tt]actic )(?:`[^`]*`|(?<!\w)'\S*')"), "…"),
    (re.compile(r"\d+"), "N"),
    (re.compile(r"(?::|\. |,).*"), ""),
]
"""Applied in turn to the first line of Lean's message."""


@dataclass(frozen=True)
class FirstErrors:
    kind: str
    rows: int
    example: int
    """The number of the first such row."""


@dataclass(frozen=True)
class UnlockedStatement:
    id: str
    rows: int
    cause: str


def kind_of(rule: str, message: str) -> str:
    """The judge's rule, or for Lean's errors the message without its names and numbers."""
    if rule != Rule.ERROR.value:
        return rule
    kind = message.partition("\n")[0]
    for particular, general in _PARTICULARS:
        kind = particular.sub(general, kind)
    return kind[:_LONGEST_KIND].strip() or rule


def first_errors(lines: Iterable[bytes]) -> tuple[list[FirstErrors], int]:
    """The commonest kinds among these results' first reasons, and how many results timed out."""
    counts: Counter[str] = Counter()
    examples: dict[str, int] = {}
    for result in map(orjson.loads, lines):
        for reason in result.get("reasons", [])[:1]:
            kind = kind_of(reason["rule"], reason["message"])
            counts[kind] += 1
            examples.setdefault(kind, result["row"])
    commonest = [FirstErrors(kind, n, examples[kind]) for kind, n in counts.most_common(_KINDS)]
    return commonest, counts[Rule.TIMEOUT.value]


def invalid_statements(store: RowStore) -> list[UnlockedStatement]:
    found = []
    for id, rows, line in store.invalid_statements():
        said = " ".join(reason["message"] for reason in orjson.loads(line).get("reasons", []))
        cause = " ".join(said.partition("\n")[2].split()) or said
        found.append(UnlockedStatement(id, rows, cause[:_LONGEST_CAUSE]))
    return found
