"""Trying tactics, with the worker's reply, by splicing text.

The declaration is elaborated again with the tactics in it, so it cannot prove itself. Its other
open goals are closed by an axiom of our own instead of `sorry`. So a goal counts as closed only if
the whole declaration then compiles, and `#print axioms` shows what the tactics rest on.
"""

import secrets
import textwrap
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from lean_mcp.engine.fallback import checking
from lean_mcp.engine.fallback.connection import Connection
from lean_mcp.engine.fallback.naming import FENCE, quoted
from lean_mcp.engine.fallback.structure import Sorry, Structure
from lean_mcp.engine.fallback.view import ServerView
from lean_mcp.engine.operations.checking import GoalsAround, GoalsAt
from lean_mcp.engine.operations.trying import ONLY_SORRY, NotParsed, NotReached, Tried, TryReply
from lean_mcp.engine.results import Note

# Library searches pass over a name with `_` in front.
_LATER = f"_later{secrets.token_hex(4)}"
_MARK = f'trace "{_LATER}"'
# The wording only decides how a failure is shown, and what is worth trying next.
_SYNTAX_ERRORS = ("unknown tactic", "unexpected", "expected")
_OFFERS = ("Try this:", "[apply]")


@dataclass(frozen=True)
class Place:
    """The text around the tactics, which go on lines of their own."""

    before: str
    after: str
    indent: str
    start: int
    """Where the declaration starts in `before`."""
    inline: bool
    """It follows `<;>` or `all_goals`, and so may stand for several goals."""
    blank: Tried
    """The part of the reply that does not depend on the tactics."""


async def _tactic(layout: Structure, start: int, stop: int) -> int | None:
    """The first keyword here that a goal comes before."""
    for at, word in layout.keywords_in(start, stop).items():
        if word != "by" and await layout.view.goals(at):
            return at
    return None


async def _target(layout: Structure, line: int, column: int | None) -> Sorry | None:
    """A `sorry` to replace, or else an empty place in front of a tactic."""
    view = layout.view
    start, stop = layout.bounds(line)
    at = view.at(line, column or 1)
    sorries = await layout.sorries(start, stop)
    code = len(view.text[:at].rstrip(" "))  # A column in the space after a `sorry` means that one.
    pointed = column and at in layout.keywords
    sorry = next((s for s in sorries if s.stop > at or (s.stop == code and not pointed)), None)
    if sorry and sorry.start < view.line_end(line) and not pointed:
        return sorry
    tactic = await _tactic(layout, at, sorry.start if sorry else stop)
    return sorry if tactic is None else Sorry(tactic, tactic, None)


def _step_ends(view: ServerView, at: int, stop: int) -> list[int]:
    """Where this tactic and the later ones of its block end, as a guess from indentation.

    A paste over a wrong range does not compile.
    """
    line, column = view.place(at)
    ends = [view.line_end(line)]
    for number, text in enumerate(view.lines[line : view.place(stop)[0]], line + 1):
        if text[: column - 1].strip():
            break
        if text.strip():
            ends = [*(ends if text[:column].strip() else ends[:-1]), view.line_end(number)]
    return [min(end, stop) for end in ends]


def _passing_over(view: ServerView, at: int) -> str:
    """In front of a tactic, this makes the rest of its block an alternative that never runs."""
    return f"first | all_goals exact {_LATER} {at} |\n" + " " * (view.place(at)[1] - 1)


async def locate(view: ServerView, line: int, column: int | None) -> Place | None:
    layout, text = await Structure.of(view), view.text
    first, stop = layout.bounds(line)
    target = await _target(layout, line, column)
    if target is None or not (heads := layout.heads_in(first, target.start)):
        return None
    head = heads[-1]
    first, stop = layout.extent(head.at) or (first, stop)
    stop = max(stop, target.stop)
    # A `sorry` in the proof of termination must stay one, or the theorem could prove itself.
    hints = [at for at, w in layout.keywords_in(head.at, stop).items() if w == "decreasing_by"]
    end = min([stop, *hints, *(other.at for other in layout.heads_in(head.at + 1, stop))])
    changes = {head.at: (head.at + len(head.word), f"def {_LATER}Example")} if not head.name else {}
    for sorry in await layout.sorries(head.at, end):
        if sorry != target:
            use = "" if sorry.goal else "exact "
            changes[sorry.start] = (sorry.stop, f"({use}{_LATER} {sorry.start})")

    for error in view.errors(view.line_end(view.place(target.start)[0]), end):
        at = await _tactic(layout, view.at(error.line), min(view.line_end(error.line), end))
        if at is not None and at > target.stop:
            changes.setdefault(at, (at, _passing_over(view, at)))

    def changed(start: int, stop: int) -> str:
        parts: list[str] = []
        for at, (until, new) in sorted(changes.items()):
            if start <= at < stop:
                parts, start = [*parts, text[start:at], new], until
        return "".join(parts) + text[start:stop]

    context = f"{text[:first]}{FENCE}axiom {_LATER} {{α : Sort _}} (_ : Nat) : α\n"
    before = context + " " * (view.place(first)[1] - 1) + changed(first, target.start)
    margin = " " * (len(before) - before.rfind("\n") - 1)
    rest = f"\n{margin}{_passing_over(view, target.start)}" if target.start == target.stop else ""
    name = quoted(f"_root_.{head.name}") if head.name else f"{_LATER}Example"
    row, column = view.place(target.start)
    inline = text[: target.start].rstrip().endswith(("<;>", "all_goals"))
    notes = checking.notes_by_command(layout).get(layout.span(row)[0], [])
    hole = target.start != target.stop
    ends = [*map(view.place, [target.stop] if hole else _step_ends(view, target.start, stop))]
    term, command = bool(target.goal), await checking.report(layout, row, notes)
    return Place(
        before + ("(by focus" if target.goal else "(focus"),
        f"){rest}{changed(target.stop, stop)}{FENCE}#print axioms {name}",
        margin + "    ",
        len(context),
        inline,
        Tried(
            line=row,
            column=column,
            ends=ends,
            term=term,
            hole=hole,
            others=not term,
            command=command,
            goals=[],
            error=None,
            axioms={},
        ),
    )


def _suggestion(notes: Sequence[Note]) -> str | None:
    """It is offered only once it has been tried in its turn."""
    for text in (note.text for note in notes if note.text.startswith(_OFFERS[0])):
        text = text.removeprefix(_OFFERS[0]).replace(_OFFERS[1], " " * len(_OFFERS[1]), 1)
        return textwrap.dedent(text.lstrip("\n")).strip()
    return None


async def attempt(server: Connection, place: Place, steps: list[str]) -> TryReply:
    def then(text: str, *tactics: str) -> str:
        return text + "".join(f"\n{textwrap.indent(tactic, place.indent)}" for tactic in tactics)

    ready = then(place.before, *steps[:-1], _MARK)
    done = then(ready, steps[-1], _MARK)
    ours = then(done, f"all_goals ({_MARK}; exact {_LATER} {len(place.before)})")
    view = await ServerView.of(server, ours + place.after)
    written = place.blank.command
    marks = [note for note in view.notes if note.text.startswith(_LATER)]
    errors = view.errors(len(place.before), len(ours) + 1)
    for error in errors:
        if error.text.startswith(_SYNTAX_ERRORS):
            return NotParsed(error.text)
    if errors and errors[0].at <= len(ours):
        return replace(place.blank, error=errors[0].text, error_name=errors[0].error)
    if not any(mark.at > len(ready) for mark in marks):
        if marks or (steps != ["skip"] and not written.notes):
            return NotParsed(next((e.text for e in view.errors(place.start)), "not a tactic"))
        return NotReached(written)
    said = [note for note in view.notes if len(ready) < note.at < len(done)]
    before = await view.goals(len(ready) - len(_MARK))
    left = await view.goals(len(done) - len(_MARK))
    suggestion = None if place.inline else _suggestion(said)
    tried = replace(place.blank, before=before or [], goals=left or [], suggestion=suggestion)
    admits = any(note.sorry for note in view.notes if note.at >= place.start)
    if left:
        return replace(tried, admitted=["a part of the goal"] * admits)
    if any(mark.at > len(done) for mark in marks) or any(_LATER in step for step in steps):
        return replace(tried, error="leaves the goal open")
    axioms = view.axioms(len(view.lines))
    if errors := view.errors(place.start):
        old = any(note.text == errors[0].text for note in written.notes)
        why = "\nThat error was there before, but this engine confirms no step until it is gone."
        return replace(tried, error=f"the declaration then fails: {errors[0].text}{why * old}")
    if axioms is None or left is None:
        return replace(tried, error="Lean did not say what it rests on")
    if admits:
        return replace(tried, error=ONLY_SORRY)
    return replace(tried, axioms={name: None for name in axioms if _LATER not in name})


async def goals(
    view: ServerView, request: GoalsAt, sorry_lines: Callable[[], Awaitable[list[int]]]
) -> GoalsAround:
    """The server answers for a tactic that did not run with the goals of a block around it."""
    found, line = await checking.goals(view, request, sorry_lines), request.line
    if any(note.severity == "error" and note.line < line for note in found.command.notes):
        places = [await locate(view, line, column) for column in (request.column, None)]
        place = next((place for place in places if place and place.blank.line == line), None)
        if place and isinstance(await attempt(view.server, place, ["skip"]), NotReached):
            return GoalsAround(None, None, None, found.command, unreached=True)
    return found
