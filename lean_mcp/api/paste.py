"""Has Lean compile new text in its place: tactics that closed a goal, or any rewrites."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from lean_mcp.api.fixes.rewrites import Rewrite, hung, moved, rewritten, variant
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import Check
from lean_mcp.engine.operations.trying import CheckAside, PasteAside, PasteOver, Tried
from lean_mcp.engine.results import CommandResult, Diagnostic, Unsupported
from lean_mcp.engine.source import Source, byte_of, offset_of, position_of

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


@dataclass(frozen=True)
class Effect:
    """What some rewrites do to the errors of a text. Offsets are those of the text as it is."""

    brought: list[tuple[int, Diagnostic]]
    """The new errors. One that is in the new text has the offset of its rewrite."""
    kept: list[int]


async def find_paste(ws: Workspace, source: Source, place: Tried, steps: Sequence[str]) -> Paste:
    """The plainest text that brings no new error, or else the first that failed.

    `place` is the reply to these steps, which closed the goal.
    """
    start = (place.line, place.column)
    *nearer, last = place.ends
    before = source.text[offset_of(source.text, (start[0], 1)) : offset_of(source.text, start)]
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
        blocks.append("\n".join(f"({hung(step, 1)})" for step in steps))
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
        bare, inner = [hung(tactics, column)], hung(tactics, column + 1)
    else:
        inner = f"{opener}\n{textwrap.indent(tactics, ' ' * (margin + 2))}"
        bare = [inner] if term else []
    # The last is for tactics that end in a comment.
    return [*bare, f"({inner})", f"({inner}\n{' ' * margin})"]


async def _compiled(
    ws: Workspace, source: Source, place: Tried, paste: Paste
) -> tuple[Paste, bool | None]:
    """Also whether the text parses there as a part of its own, if the engine can tell."""
    engine, old = ws.engine, source.text
    start, stop = offset_of(old, paste.start), offset_of(old, paste.end)
    new = old[:start] + paste.text + old[stop:]

    def judged(before: Sequence[CommandResult], after: Sequence[CommandResult]) -> Paste:
        effect = effect_of(old, [Rewrite(start, stop, paste.text)], before, after)
        for at, note in effect.brought[:1]:
            line, column = position_of(old, at)
            return replace(paste, fault=f"{line - source.hidden_lines}:{column} {note.text}")
        holes = (offset_of(new, (h.line, h.column)) for command in after for h in command.holes)
        if any(start <= at < start + len(paste.text) for at in holes):
            return replace(paste, fault="it uses `sorry` there")
        return replace(paste, errors_remain=bool(effect.kept))

    fits = own = None
    with suppress(Unsupported):
        over = (byte_of(old, start), byte_of(old, stop))
        reply = await engine.call(PasteOver(paste.start[0], over, paste.text), source)
        if reply.command is None:
            return replace(paste, fault="it does not parse there"), False
        fits, own = True, judged([place.command], [reply.command])
        if own.fault or not (reply.spreads or place.data or "#guard_msgs" in old[stop:]):
            return own, True
    pasted = variant(source, new, "pasted")
    whole = judged(*[(await engine.call(Check(), text)).commands for text in (source, pasted)])
    return replace(whole, errors_remain=bool(own and own.errors_remain)), fits


async def effect_aside(
    ws: Workspace,
    source: Source,
    rewrites: Sequence[Rewrite],
    proof: tuple[CommandResult, int, int] | None,
) -> Effect:
    """Compiles the rewrites and keeps nothing. To cancel it never costs the worker.

    `proof` is a theorem as it is, with the offsets of a proof that holds all the rewrites. That
    theorem is then compiled alone, if no other command can tell. Raises `Unsupported`.
    """
    old, new = source.text, rewritten(source.text, rewrites)

    def over(start: int, stop: int) -> tuple[tuple[int, int], str]:
        return (byte_of(old, start), byte_of(old, stop)), new[start : stop + len(new) - len(old)]

    if proof and "#guard_msgs" not in old[proof[2] :]:
        command, start, stop = proof
        line = position_of(old, start)[0]
        reply = await ws.engine.call(PasteAside(line, *over(start, stop)), source)
        if reply.command and not reply.spreads:
            return effect_of(old, rewrites, [command], [reply.command])
    whole = over(min(r.start for r in rewrites), max(r.stop for r in rewrites))
    before = await ws.engine.call(Check(), source)
    after = await ws.engine.call(CheckAside(*whole), source)
    return effect_of(old, rewrites, before.commands, after.commands)


def effect_of(
    old: str,
    rewrites: Sequence[Rewrite],
    before: Iterable[CommandResult],
    after: Iterable[CommandResult],
) -> Effect:
    """Compares Lean's results on the text `old` with those after the rewrites."""
    new, undoing, shift = rewritten(old, rewrites), [], 0
    for rewrite in sorted(rewrites, key=lambda rewrite: rewrite.start):
        start, was = rewrite.start + shift, old[rewrite.start : rewrite.stop]
        undoing.append(Rewrite(start, start + len(rewrite.text), was))
        shift += len(rewrite.text) - len(was)
    known = {_key(note, offset_of(old, _at(note))) for note in _errors(before)}
    effect = Effect([], [])
    for note in _errors(after):
        at = offset_of(new, _at(note))
        inside, at = any(r.start <= at < r.stop for r in undoing), moved(at, undoing)
        if inside or _key(note, at) not in known:
            effect.brought.append((at, note))
        else:
            effect.kept.append(at)
    return effect


def _errors(commands: Iterable[CommandResult]) -> Iterator[Diagnostic]:
    notes = (note for command in commands for note in command.diagnostics)
    return (note for note in notes if note.severity == "error" and not note.sorry)


def _at(note: Diagnostic) -> Position:
    return note.line, note.column


def _key(note: Diagnostic, offset: int) -> tuple[int, str]:
    """What makes an error the same one. Any new tactic renumbers the later metavariables."""
    return offset, _METAVARIABLE.sub(r"\1", note.text)
