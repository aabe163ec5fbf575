"""The fenced blocks of a model's reply.

A Markdown parser would not do. A prompt often opens the first block, so that the reply starts in
it, and models put fences in the middle of lines and leave them out.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from lean_mcp.sets import skim

_FENCE = re.compile(r"(?<!-- )(?<!`)```++|^~~~++(?=\w*$)", re.M)
_INFO = re.compile(r"[ \t]*+([\w+-]*+)(?: 4|[ \t]++[{\w]++=.*)?[ \t]*+$", re.M)
_LEAN_ON_THE_LINE = re.compile(r"(lean4?) ++", re.I)


@dataclass(frozen=True)
class Block:
    language: str
    """In lower case, and empty for a plain block."""
    code: str


@dataclass(frozen=True)
class _Fence:
    start: int
    stop: int
    """After its language, if it has one."""
    language: str


def split(text: str) -> tuple[str, list[Block]]:
    """The text before any block that the reply opens, if that is code, and those blocks."""
    fences = list(_fences(text))
    if not fences:
        return text, []
    lead = text[: fences[0].start]
    if _closes_the_prompt(text, fences):
        return lead, list(_blocks(text, fences[1:]))
    # A model may go on from its proof to its explanation, and not close the block.
    proof = skim.starts_as_code(skim.masked(lead)) and skim.is_tactics(lead)
    return lead if proof else "", list(_blocks(text, fences))


def _fences(text: str) -> Iterator[_Fence]:
    """Except those in Lean's comments, where a problem's figure may be."""
    comments = sorted(skim.closed_comments(text), reverse=True)
    hidden_until = 0
    for found in _FENCE.finditer(text):
        while comments and comments[-1][0] < found.start():
            hidden_until = max(hidden_until, comments.pop()[1])
        if found.start() < hidden_until:
            continue
        info = _INFO.match(text, found.end()) or _LEAN_ON_THE_LINE.match(text, found.end())
        if info:
            yield _Fence(found.start(), info.end(), info[1].lower())
        else:
            yield _Fence(found.start(), found.end(), "")


def _closes_the_prompt(text: str, fences: list[_Fence]) -> bool:
    first, *others = fences
    lead = skim.masked(text[: first.start])
    if first.language or not lead.strip():
        return False
    following = skim.masked(text[first.stop : others[0].start if others else len(text)])
    if not skim.starts_as_code(following):
        return skim.starts_as_code(lead) or bool(skim.commands(lead)) or not following.strip()
    if not skim.starts_as_code(lead):
        return False
    # Both sides could be code. Then it closes if the plain fences after it make pairs.
    plain = next((n for n, fence in enumerate(others) if fence.language), len(others))
    return plain % 2 == 0


def _blocks(text: str, fences: list[_Fence]) -> Iterator[Block]:
    opened = None
    for fence in (*fences, _Fence(len(text), len(text), "")):
        if opened:
            code = textwrap.dedent(text[opened.stop : fence.start]).strip("\n").rstrip()
            yield Block(opened.language, code + "\n")
        opened = fence if fence.language or not opened else None
