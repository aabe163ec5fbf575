"""The operations `check`, `goals`, `cut` and `declarations`, with the worker's replies.

After a reply with `doubt`, the caller must find any `silenced` lines and ask again with them.
"""

import itertools
import re
from collections.abc import Iterable

from lean_mcp.engine.fallback.structure import DECLARING, TACTICS, Head, Structure
from lean_mcp.engine.fallback.view import ServerView
from lean_mcp.engine.worker import Json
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


async def _holes(layout: Structure, line: int) -> list[Json]:
    view, holes = layout.view, []
    for sorry in await layout.sorries(*layout.bounds(line)):
        goals = [sorry.goal]
        if sorry.goal is None:
            # One that Lean never ran has the same goals on both sides.
            left = await view.goals(sorry.stop) or []
            goals = [*(await view.goals(sorry.start) or [])]
            for goal in filter(goals.__contains__, left):
                goals.remove(goal)
        row, column = view.place(sorry.start)
        holes += [{"line": row, "column": column, "goal": goal} for goal in goals]
    return holes


async def report(
    layout: Structure, line: int, notes: list[Json], silenced: Iterable[int] = ()
) -> Json:
    """The command on a line, given its messages and the lines of silenced `sorry`s."""
    heads, (first, last) = layout.heads_in(*layout.bounds(line)), layout.span(line)
    unproved = any(first <= at <= last for at in silenced) or any(note["sorry"] for note in notes)
    failed = any(note["severity"] == "error" for note in notes)
    return {
        "line": first,
        "name": heads[0].name if heads else "",
        "notes": notes,
        "sorry": unproved,
        "holes": await _holes(layout, line) if unproved or failed else [],
    }


def notes_by_command(layout: Structure) -> dict[int, list[Json]]:
    found: dict[int, list[Json]] = {}
    for note in layout.view.notes:
        found.setdefault(layout.span(note["line"])[0], []).append(note)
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


async def check(view: ServerView, request: Json) -> Json:
    layout = await Structure.of(view)
    silenced = {layout.span(line)[0] for line in request.get("silenced", ())}
    notes = notes_by_command(layout)
    start = view.at(request["hidden"] + 1)
    own = [note for note in view.notes if note["at"] >= start]
    exit_ = next((view.place(at)[0] for at, w in layout.keywords.items() if w == "#exit"), None)
    passes = not exit_ and not any(note["sorry"] or note["severity"] == "error" for note in own)
    named = any("sorry" in text for text in (view.text[start:], *(note["text"] for note in own)))
    return {
        "header": [],
        "commands": [
            await report(layout, line, notes.get(line, []), silenced)
            for line in sorted({*notes, *silenced})
        ],
        "exit": exit_,
        "passes": passes,
        "doubt": passes and (named or _may_silence(layout)),
    }


async def goals(view: ServerView, request: Json) -> Json:
    layout, line, column = await Structure.of(view), request["line"], request.get("column")
    notes = notes_by_command(layout).get(layout.span(line)[0], [])
    command = await report(layout, line, notes, request.get("silenced", ()))
    text = view.lines[line - 1]
    first = view.at(line, len(text) - len(text.lstrip()) + 1)

    async def state(offset: int) -> list[str] | None:
        """A tactic that failed or gave up seems to leave no goals. They are still open."""
        found = await view.goals(offset)
        if found is None or offset == first:
            return found
        if errors := view.errors(first, offset):
            return await view.goals(first) or await view.goals(errors[0]["at"]) or found
        here = [hole for hole in command["holes"] if hole["line"] == line]
        return [h["goal"] for h in here if view.at(line, h["column"]) < offset] + found

    offset = view.at(line, column) if column else first
    before = await state(offset)
    after = None if column else await state(view.line_end(line))
    wanted = column or (before is None and after is None)
    term = await view.ask_at("$/lean/plainTermGoal", offset) if wanted else None
    return {
        "before": before,
        "after": after,
        "expected": term and term["goal"],
        "command": command,
        "doubt": not (before and after) and not command["sorry"] and _may_silence(layout),
    }


async def cut(view: ServerView, request: Json) -> Json:
    layout = await Structure.of(view)
    exits = [view.place(at)[0] for at, word in layout.keywords.items() if word == "#exit"]
    return {"byte": view.byte(view.at(min([layout.span(request["line"])[0], *exits])))}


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


async def declarations(view: ServerView, request: Json) -> Json:
    """The start of a body is exact only for those that the request's `name` could mean."""
    layout = await Structure.of(view)
    wanted = name_parts(request["name"] or "")[-1:]
    heads = [head for head in layout.heads if name_parts(head.name)[-1:] == wanted or not wanted]
    found = []
    for head in heads:
        line = view.place(head.at)[0]
        later = layout.heads_in(head.at + 1, len(view.text))
        limit = later[0].at if later else len(view.text)
        extent = layout.extent(head.at)
        end = extent[1] if extent else min(layout.bounds(line)[1], limit)
        more: Json = {}
        if not wanted:
            body = end if (guess := view.text.find(":=", head.at, end)) < 0 else guess
        else:
            body = end if (exact := await _body(view, head, end)) is None else exact
            # The protocol does not tell a syntax error from any other.
            sound = extent is not None and not view.errors(head.at, limit)
            more = {"sound": sound, "commands": layout.commands(), "tactics": TACTICS}
        places = {"head": view.byte(head.at), "body": view.byte(body), "end": view.byte(end)}
        found.append({"name": head.name, "line": line} | places | more)
    return {"declarations": found}
