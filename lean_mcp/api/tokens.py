"""A rough division into words, strings and comments, for text on which Lean's parser gave up."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

_TOKEN = re.compile(
    r"""(?P<comment>--.*) | (?P<block>/-)
    | (?P<quoted>r(?P<hashes>\#*)"(?s:.*?)"(?P=hashes) | "(?s:\\.|[^\\"])*+" | «[^»]*»
        | '(?:\\.\w*|[^\\'\n])')
    | (?P<word>[#.]?\w[\w'!?%.]*) | (?P<symbol>@\[|:=|\S)""",
    re.VERBOSE,
)
_BRACKET = re.compile("/-|-/")
_OPENERS, _CLOSERS = {*"([{⟨⦃", "@[", "begin"}, {*")]}⟩⦄", "end"}
# Each of these takes the next comma for itself.
_BINDERS = {*"∀∃∑∏⋃⋂⨆⨅∫Σ", "forall"}


@dataclass(frozen=True)
class Token:
    kind: Literal["comment", "quoted", "word", "symbol"]
    """What opens a comment or a string that never closes is a symbol."""
    text: str
    start: int
    column: int
    """From 0."""
    first: bool
    """Only spaces come before it on its line."""

    @property
    def stop(self) -> int:
        return self.start + len(self.text)


def tokens(text: str, at: int = 0) -> Iterator[Token]:
    while found := _TOKEN.search(text, at):
        start, at = found.span()
        kind: Literal["comment", "quoted", "word", "symbol"] = "symbol"
        if found["block"]:
            if end := comment_end(text, start):
                kind, at = "comment", end
        elif not found["symbol"]:
            kind = "comment" if found["comment"] else "quoted" if found["quoted"] else "word"
        line = text.rfind("\n", 0, start) + 1
        yield Token(kind, text[start:at], start, start - line, not text[line:start].strip())


def outermost(text: str) -> Iterator[Token]:
    """The tokens that no bracket holds, with the brackets themselves and no binder's comma."""
    depth = binders = 0
    for token in tokens(text):
        depth -= token.text in _CLOSERS
        if not depth:
            binders += token.text in _BINDERS
            if token.text == "," and binders:
                binders -= 1
            else:
                yield token
        depth += token.text in _OPENERS


def comment_end(text: str, start: int) -> int | None:
    """Where the block comment or docstring that opens at `start` ends. Comments nest."""
    depth = 1
    for bracket in _BRACKET.finditer(text, start + (3 if text.startswith("/--", start) else 2)):
        depth += 1 if bracket[0] == "/-" else -1
        if not depth:
            return bracket.end()
    return None
