"""Which name an error says is unknown.

Lean names its errors about identifiers and fields, and quotes the full name in them. A parse error
has no name, so an unknown tactic goes by its wording. A miss costs only a hint.
"""

import re
from typing import NamedTuple

from lean_mcp.engine.results import Diagnostic
from lean_mcp.engine.source import Source

_NAMED = ("lean.unknownIdentifier", "lean.invalidField")
_UNKNOWN_TACTIC = "unknown tactic"
_QUOTED = re.compile(r"`([\w.'!?«»]{1,200})`")
_WORD = re.compile(r"[\w'!?]{1,200}")
# `x`, `h2` or `α₁'` is a variable gone astray, and resembles everything.
_VARIABLE = re.compile(r"[A-Za-zα-ω]{1,2}[\d₀-₉ₐ-ₜᵢⱼ_']*")


class Unknown(NamedTuple):
    name: str
    tactic: bool = False


def quoted_name(message: str) -> str | None:
    """The fullest form of the first name that a message quotes: for a field, with its type."""
    names: list[str] = _QUOTED.findall(message.partition("\n")[0])
    return next((n for n in names if n.endswith(f".{names[0]}")), names[0]) if names else None


def unknown_at(note: Diagnostic, source: Source) -> Unknown | None:
    if note.error in _NAMED:
        return _worth_a_hint(quoted_name(note.text))
    if note.text == _UNKNOWN_TACTIC and note.path is None:
        number = note.line + source.hidden_lines
        line = source.text.split("\n", number)[number - 1]
        # Lean points one character into the word.
        start = max(note.column - 2, 0)
        # Lean 3's `cases h with a b` names hypotheses where Lean 4 expects a tactic.
        if (word := _WORD.match(line, start)) and line[:start].split()[-1:] != ["with"]:
            return _worth_a_hint(word[0], tactic=True)
    return None


def unknown_in_tactic(error: str | None, message: str, tactic: str) -> Unknown | None:
    """For an unknown tactic, the name is the text's first word, which may not be the culprit."""
    if error in _NAMED:
        return _worth_a_hint(quoted_name(message))
    if message == _UNKNOWN_TACTIC and (word := _WORD.search(tactic)):
        return _worth_a_hint(word[0], tactic=True)
    return None


def _worth_a_hint(name: str | None, *, tactic: bool = False) -> Unknown | None:
    return Unknown(name, tactic) if name and not _VARIABLE.fullmatch(name) else None
