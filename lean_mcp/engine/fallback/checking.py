"""The operations that read a text, with the worker's replies.

The server shows a `sorry` only by its warning, which a text can turn off. Where that may have
happened, an operation asks for the lines that have one in their terms.
"""

import itertools
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence

from lean_mcp.engine.fallback.structure import DECLARING, TACTICS, Head, Structure
from lean_mcp.engine.fallback.view import PlacedNote, ServerView
from lean_mcp.engine.operations.checking import (
    Checked,
    Cut,
    CutBefore,
    Declaration,
    Declarations,
    GoalsAround,
    GoalsAt,
    ListDeclarations,
)
from lean_mcp.engine.results import CommandResult, Note, SorryGoal
from lean_mcp.project.header import name_parts

# Commands and modifiers that are known to leave Lean's warning about `sorry` alone.
_CANDID = DECLARING | {
    *("module", "prelude", "import", "all", "public", "private", "protected", "meta", "partial"),
    *("noncomputable", "unsafe", "nonrec", "local", "scoped", "mutual", "in", "hiding", "renaming"),
    *("open", "namespace", "section", "end", "variable", "universe", "include", "omit", "export"),
    *("set_option", "attribute", "deriving", "notation", "infix", "infixl", "infixr", "prefix"),
    *("postfix", "alias", "simp", "grind", "ext", "inline"),
    *("true", "false", "#check", "#print", "#eval", "#reduce", "#synth", "#guard"),
}
_WARNING_OPTION = re.compile(r"warn\W+sorry")
_BODY = re.compile(r":=|\|\s|\bwhere\b")
_HELPER = "helper : True := True.intro"


async def _holes(layout: Structure, line: int) -> list[SorryGoal]:
    view, holes = layout.view, []
    for sorry in await layout.sorries(*layout.bounds(line)):
        if sorry.goal is not None:
            goals = [sorry.goal]
        else:
            # One that Lean never ran has the same goals on both sides.
            left = await view.goals(sorry.stop) or []
            goals = [*(await view.goals(sorry.start) or [])]
            for goal in filter(goals.__contains__, left):
                goals.remove(goal)
        row, column = view.place(sorry.start)
        holes += [SorryGoal(row, column, goal) for goal in goals]
    return holes


async def report(
    layout: Structure, line: int, notes: Sequence[Note], silenced: Iterable[int] = ()
) -> CommandResult:
    """The command on a line, given its messages and the lines of silenced `sorry`s."""
    heads, (first, last) = layout.heads_in(*layout.bounds(line)), layout.span(line)
    unproved = any(first <= at <= last for at in silenced) or any(note.sorry for note in notes)
    failed = any(note.severity == "error" for note in notes)
    holes = await _holes(layout, line) if unproved or failed else []
    return CommandResult(first, heads[0].name if heads else "", notes, unproved, holes)


def notes_by_command(layout: Structure) -> dict[int, list[PlacedNote]]:
    found: dict[int, list[PlacedNote]] = {}
    for note in layout.view.notes:
        found.setdefault(layout.span(note.line)[0], []).append(note)
    return found


def _may_silence(layout: Structure) -> bool:
    """Whether anything in the text could keep Lean from warning of a `sorry`."""
    if _WARNING_OPTION.search(layout.view.text):
        return True
    for first, _ in layout.spans:
        words = list(layout.keywords_in(*layout.bounds(first)).values())
        leading = list(itertools.takewhile(lambda word: word not in DECLARING, words))
        if leading == words:  # No declaration: the rest of its words belong to terms.
            leading = [word for last, word in itertools.pairwise(["in", *words]) if last == "in"]
        if not _CANDID.issuperset(leading):
            return True
    return False


async def check(
    view: ServerView, hidden_lines: int, sorry_lines: Callable[[bool], Awaitable[list[int]]]
) -> Checked:
    """`sorry_lines` is asked about a text that seems to pass, and told whether it is suspect."""
    layout = await Structure.of(view)
    notes = notes_by_command(layout)
    start = view.at(hidden_lines + 1)
    own = [note for note in view.notes if note.at >= start]
    exit_ = next((view.place(at)[0] for at, w in layout.keywords.items() if w == "#exit"), None)
    silenced: set[int] = set()
    if not exit_ and not any(note.sorry or note.severity == "error" for note in own):
        named = any("sorry" in text for text in (view.text[start:], *(note.text for note in own)))
        lines = await sorry_lines(named or _may_silence(layout))
        silenced = {layout.span(line)[0] for line in lines}
    commands = [
        await report(layout, line, notes.get(line, []), silenced)
        for line in sorted({*notes, *silenced})
    ]
    return Checked([], commands, exit_)


async def goals(
    view: ServerView, request: GoalsAt, sorry_lines: Callable[[], Awaitable[list[int]]]
) -> GoalsAround:
    layout = await Structure.of(view)
    found = await _goals(layout, request, ())
    open_here = found.command.sorry or (found.before and found.after)
    if not open_here and _may_silence(layout) and (silenced := await sorry_lines()):
        return await _goals(layout, request, silenced)
    return found


async def _goals(layout: Structure, request: GoalsAt, silenced: Iterable[int]) -> GoalsAround:
    view, line, column = layout.view, request.line, request.column
    notes = notes_by_command(layout).get(layout.span(line)[0], [])
    command = await report(layout, line, notes, silenced)
    text = view.lines[line - 1]
    first = view.at(line, len(text) - len(text.lstrip()) + 1)

    async def state(offset: int) -> list[str] | None:
        """A tactic that failed or gave up seems to leave no goals. They are still open."""
        found = await view.goals(offset)
        if found is None or offset == first:
            return found
        if errors := view.errors(first, offset):
            return await view.goals(first) or await view.goals(errors[0].at) or found
        here = [hole for hole in command.goals if hole.line == line]
        return [h.goal for h in here if view.at(line, h.column) < offset] + found

    offset = view.at(line, column) if column else first
    before = await state(offset)
    after = None if column else await state(view.line_end(line))
    wanted = column or (before is None and after is None)
    term = await view.ask_at("$/lean/plainTermGoal", offset) if wanted else None
    return GoalsAround(before, after, term["goal"] if term else None, command)


async def cut(view: ServerView, request: CutBefore) -> Cut:
    layout = await Structure.of(view)
    exits = [view.place(at)[0] for at, word in layout.keywords.items() if word == "#exit"]
    return Cut(view.byte(view.at(min([layout.span(request.line)[0], *exits]))))


async def _body(view: ServerView, head: Head, limit: int) -> int | None:
    """The first place from which Lean reads `:= sorry` as the declaration's body."""
    text, unsure = view.text, False
    for candidate in _BODY.finditer(text, head.at, limit):
        # Only a declaration's own body takes a `where`, and only what is parsed has a token.
        tried = text[: candidate.start()] + ":= sorry where"
        probe = await ServerView.of(view.server, f"{tried} {_HELPER}")
        if len(tried) - len("where") not in (await Structure.of(probe)).keywords:
            continue
        # A statement can end in a `match`, which parses without its later alternatives.
        unsure |= candidate[0].startswith("|")
        if not (unsure and probe.errors(head.at, len(tried))):
            return candidate.start()
    return None


async def declarations(view: ServerView, request: ListDeclarations) -> Declarations:
    """The start of a body is exact only for those that the request's `name` could mean."""
    layout = await Structure.of(view)
    wanted = name_parts(request.name or "")[-1:]
    heads = [head for head in layout.heads if name_parts(head.name)[-1:] == wanted or not wanted]
    found = []
    for head in heads:
        line = view.place(head.at)[0]
        later = layout.heads_in(head.at + 1, len(view.text))
        limit = later[0].at if later else len(view.text)
        extent = layout.extent(head.at)
        end = extent[1] if extent else min(layout.bounds(line)[1], limit)
        if not wanted:
            body = end if (guess := view.text.find(":=", head.at, end)) < 0 else guess
        else:
            body = end if (exact := await _body(view, head, end)) is None else exact
        declared = Declaration(head.name, line, view.byte(head.at), view.byte(body), view.byte(end))
        if wanted:
            # The protocol does not tell a syntax error from any other.
            declared.sound = extent is not None and not view.errors(head.at, limit)
            if extent and layout.heads_in(*extent) == [head]:
                earlier = [first for first, _ in layout.spans if view.at(first) < extent[0]]
                previous = view.at(earlier[-1]) if earlier else 0
                declared.lead = view.byte(previous), view.byte(extent[0])
            declared.commands, declared.tactics = layout.commands(), TACTICS
        found.append(declared)
    return Declarations(found)
