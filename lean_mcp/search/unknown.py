"""Which name an error says is unknown.

Lean names its errors about identifiers and fields, and quotes the full name in them. A parse error
has no name, so an unknown tactic goes by its wording. A miss costs only a hint.
"""

import re
from typing import NamedTuple

from lean_mcp.engine.report import Diagnostic
from lean_mcp.engine.source import Source

_NAMED = ("lean.unknownIdentifier", "lean.invalidField")
_UNKNOWN_TACTIC = "unknown tactic"
_QUOTED = re.compile(r"`([\w.'!?«»]{1,200})`")
_WORD = re.compile(r"[\w'!?]{1,200}")


class Unknown(NamedTuple):
    name: str
    tactic: bool = False


def quoted_name(message: str) -> str | None:
    """The fullest form of the first name that a message quotes: for a field, with its type."""
    names: list[str] = _QUOTED.findall(message.partition("\n")[0])
    return next((n for n in names if n.endswith(f".{names[0]}")), names[0]) if names else None


def unknown_at(note: Diagnostic, source: Source) -> Unknown | None:
    if note.error in _NAMED:
        return Unknown(name) if (name := quoted_name(note.text)) else None
    if note.text == _UNKNOWN_TACTIC and note.path is None:
        number = note.line + source.hidden_lines
        line = source.text.split("\n", number)[number - 1]
        # Lean points one character into the word.
        if word := _WORD.match(line, max(note.column - 2, 0)):
            return Unknown(word[0], tactic=True)
    return None


def unknown_in_tactic(error: str | None, message: str, tactic: str) -> Unknown | None:
    """For an unknown tactic, the name is the text's first word, which may not be the culprit."""
    if error in _NAMED and (name := quoted_name(message)):
        return Unknown(name)
    if message == _UNKNOWN_TACTIC and (word := _WORD.search(tactic)):
        return Unknown(word[0], tactic=True)
    return None
