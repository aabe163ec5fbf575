"""Finds the text that puts some tactics at a place, by having Lean compile it there."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import Check
from lean_mcp.engine.operations.trying import PasteOver, Tried
from lean_mcp.engine.results import CommandResult, Diagnostic, Unsupported
from lean_mcp.engine.source import Source

Position = tuple[int, int]

_WIDEST_MARGIN = 24
_MOST_ENDS = 12
_BULLETS = re.compile(r"[ ·.]*")
_METAVARIABLE = re.compile(r"(\?\w+)\.\d+")


@dataclass(frozen=True)
class Paste:
    text: str
    start: Position
    end: Position
    """The line and column just after the text that it replaces."""
    fault: str = ""
    """The first error that it brings, with the position in the text as it is."""
    errors_remain: bool = False


async def find_paste(ws: Workspace, source: Source, place: Tried, steps: Sequence[str]) -> Paste:
    """The plainest text that brings no new error, or else the first that failed.

    `place` is the reply to these steps, which closed the goal.
    """
    start = (place.line, place.column)
    *nearer, last = place.ends
    before = source.text[_offset(source.text, (start[0], 1)) : _offset(source.text, start)]
    failures: list[Paste] = []
    misfits: list[Paste] = []
    # With no other goal, the rest of the block can only be for this one.
    for end in [*nearer[: _MOST_ENDS if place.others else 0], last]:
        for tactics in _joined(steps, focused=place.others):
            for text in _spellings(tactics, before, term=place.term):
                paste, fits = await _compiled(ws, source, place, Paste(text, start, end))
                if not paste.fault:
                    return paste
                (misfits if fits is False else failures).append(paste)
                if fits:
                    break  # More parentheses would give the same proof.
    return (failures or misfits)[0]


def _joined(steps: Sequence[str], *, focused: bool) -> Iterator[str]:
    """The steps were tried one by one, and saw only the first goal."""
    blocks = ["\n".join(steps)]
    if steps[1:]:
        blocks.append("\n".join(f"({_hung(step, 1)})" for step in steps))
    for block in blocks:
        yield block
        if focused:
            yield f"focus\n{textwrap.indent(block, '  ')}" if "\n" in block else f"focus {block}"


def _spellings(tactics: str, before: str, *, term: bool) -> list[str]:
    """Ways to write the tactics after `before`, which is the start of their line."""
    margin = len(bullets[0]) if (bullets := _BULLETS.match(before)) else 0
    opener, column = "by" if term else "", len(before)
    if "\n" not in tactics:
        bare = [inner := f"{opener} {tactics}".lstrip()]
    elif not term and column <= max(margin, _WIDEST_MARGIN):
        bare, inner = [_hung(tactics, column)], _hung(tactics, column + 1)
    else:
        inner = f"{opener}\n{textwrap.indent(tactics, ' ' * (margin + 2))}"
        bare = [inner] if term else []
    # The last is for tactics that end in a comment.
    return [*bare, f"({inner})", f"({inner}\n{' ' * margin})"]


def _hung(text: str, column: int) -> str:
    return textwrap.indent(text, " " * column)[column:]


async def _compiled(
    ws: Workspace, source: Source, place: Tried, paste: Paste
) -> tuple[Paste, bool | None]:
    """Also whether the text parses there as a part of its own, if the engine can tell."""
    engine, old = ws.engine, source.text
    start, stop = _offset(old, paste.start), _offset(old, paste.end)
    new = old[:start] + paste.text + old[stop:]

    def judged(before: Sequence[CommandResult], after: Sequence[CommandResult]) -> Paste:
        known = {_key(note, _offset(old, _at(note))) for note in _errors(before)}
        errors = list(_errors(after))
        for note in errors:
            at = _offset(new, _at(note))
            inside = start <= at < start + len(paste.text)
            at = start if inside else at if at < start else at + len(old) - len(new)
            if inside or _key(note, at) not in known:
                line = old.count("\n", 0, at) + 1 - source.hidden_lines
                column = at - old.rfind("\n", 0, at)
                return replace(paste, fault=f"{line}:{column} {note.text}")
        holes = (_offset(new, (h.line, h.column)) for command in after for h in command.holes)
        if any(start <= at < start + len(paste.text) for at in holes):
            return replace(paste, fault="it uses `sorry` there")
        return replace(paste, errors_remain=bool(errors))

    fits = own = None
    with suppress(Unsupported):
        over = (len(old[:start].encode()), len(old[:stop].encode()))
        reply = await engine.call(PasteOver(paste.start[0], over, paste.text), source)
        if reply.command is None:
            return replace(paste, fault="it does not parse there"), False
        fits, own = True, judged([place.command], [reply.command])
        if own.fault or not (reply.spreads or place.data or "#guard_msgs" in old[stop:]):
            return own, True
    pasted = replace(source, text=new, document=f"{source.document} pasted", base=source.document)
    whole = judged(*[(await engine.call(Check(), text)).commands for text in (source, pasted)])
    return replace(whole, errors_remain=bool(own and own.errors_remain)), fits


def _errors(commands: Iterable[CommandResult]) -> Iterator[Diagnostic]:
    notes = (note for command in commands for note in command.diagnostics)
    return (note for note in notes if note.severity == "error" and not note.sorry)


def _at(note: Diagnostic) -> Position:
    return note.line, note.column


def _key(note: Diagnostic, offset: int) -> tuple[int, str]:
    """What makes an error the same one. Any new tactic renumbers the later metavariables."""
    return offset, _METAVARIABLE.sub(r"\1", note.text)


def _offset(text: str, position: Position) -> int:
    line, column = position
    return len(text) - len(text.split("\n", line - 1)[-1]) + column - 1
