"""Why a statement does not elaborate, for someone who has only a row of a problem set.

Such a statement is put together from several fields, so a line number alone says little. Published
sets were also written for older versions, whose syntax Lean reports only as an unexpected token.
"""

import re
from collections.abc import Sequence

from safeverify.worker_export import Message

_SHOWN = 60
"""Characters on each side of an error."""

# Each pattern is tried on the text around an error, in which `\0` marks the error's place.
_OUTDATED = [
    (
        r"([∑∏𝔼])[^,∑∏𝔼]*?(?:\0\s*|\s\0)in\b",
        r"Mathlib no longer has `\1 x in s, f x`. Write `\1 x ∈ s, f x`, which means the same.",
    ),
    (r"(?:λ|\bfun\b)[^,=↦]*\0\s*,", "`λ x, e` is Lean 3. Write `fun x => e`."),
    (r":=\s*\0\s*begin\b", "`begin … end` is Lean 3. Write `by sorry`."),
    (r"\0\s*open_locale\b", "`open_locale` is Lean 3. Write `open scoped`."),
    ("\0[ \n]*[\xa0\u2000-\u200b\u202f\u3000]", "That is not a plain space. Type it again."),
]


def explain(statement: str, errors: Sequence[Message]) -> list[str]:
    """Each error with the text that it is about, and what to write if that is outdated syntax."""
    lines = statement.split("\n")
    return [_explained(lines, error) for error in errors]


def _explained(lines: list[str], error: Message) -> str:
    said = [f"{error.line}:{error.column} error: {error.text}"]
    if not 0 < error.line <= len(lines):
        return said[0]
    line, at = lines[error.line - 1], error.column - 1
    before = "\n".join([*lines[: error.line - 1][-3:], line[:at]])[-4 * _SHOWN :]
    after = "\n".join([line[at:], *lines[error.line : error.line + 1]])[:_SHOWN]
    if shown := line[max(0, at - _SHOWN) : at + _SHOWN].strip():
        said.append(f"  in: {shown}")
    for pattern, advice in _OUTDATED:
        if found := re.search(pattern, f"{before}\0{after}"):
            said.append(f"  {found.expand(advice)}")
    return "\n".join(said)
