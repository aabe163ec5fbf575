"""The text of a declaration's context, fitted into one reply."""

from collections.abc import Iterable, Sequence

from lean_mcp.api.context import ContextLemma, DeclarationContext, NeededDefinition
from lean_mcp.server.replies.fitting import MAX_BYTES, clip, counted, size
from lean_mcp.server.reply import Reply

_STATEMENT = 2000
_LEMMA = 700
_NAMES = 600
"""For each list of what is left out."""
_LEMMA_SHARE = 0.4
_SHORT_RECORD = 200
_LEAST_CUT = 600
_MOST_UNPROVED = 10


def context_reply(context: DeclarationContext) -> Reply:
    head = clip(f"{context.name} {context.signature}", _STATEMENT)
    head += f"\n  {context.path}:{context.line}"
    notes = []
    if context.from_libraries:
        notes.append(f"from dependencies: {_listed(context.from_libraries, _NAMES // 2)}")
    if context.not_searched:
        notes.append(f"not searched until built: {_listed(context.not_searched, _NAMES // 2)}")
    unproved = [lemma for lemma in context.lemmas if lemma.rests_on_sorry][_MOST_UNPROVED:]
    lemmas = [lemma for lemma in context.lemmas if lemma not in unproved]
    texts, rows = list(map(_definition, context.definitions)), list(map(_lemma, lemmas))
    room = MAX_BYTES - _total([head, *notes]) - 200
    if _total([*texts, *rows]) > room - _NAMES:
        room -= _NAMES * (bool(texts) + bool(rows))
    shown = _definitions_in(texts, room - min(_total(rows), int(room * _LEMMA_SHARE)))
    count = _count_in(rows, room - _total(shown.values()))
    lines = [head, *(["definitions:", *shown.values()] if shown else [])]
    lines += ["lemmas:", *rows[:count]] if count else [] if rows else ["lemmas: none"]
    hidden = [item.name for i, item in enumerate(context.definitions) if i not in shown]
    if hidden or context.more_definitions:
        further = ["those further away"] * context.more_definitions
        lines.append(f"definitions left out: {_listed([*hidden, *further], _NAMES)}")
    rest, more = [_marked(x.name, x) for x in lemmas[count:]], context.more_lemmas + len(unproved)
    if rest or more:
        lines.append(f"lemmas left out: {_listed(rest, _NAMES, more)}")
    summary = f"{counted(len(shown), 'definition')}, {counted(count, 'lemma')}"
    return Reply.of("FOUND", summary, *lines, *notes)


def _definition(item: NeededDefinition) -> str:
    place = f"-- {item.path}:{item.line}" + (" [rests on sorry]" if item.rests_on_sorry else "")
    # Its text may leave out the namespace.
    whole = f"{place}{f' {item.name}' * (f' {item.name} ' not in item.source)}\n{item.source}"
    if not item.unused_fields or size(item.source) <= _SHORT_RECORD:
        return whole
    unused = counted(item.unused_fields, "unused field")
    brief = "\n  ".join([f"{place} {item.name}, without {unused}", *item.fields])
    return min(whole, brief, key=size)


def _lemma(lemma: ContextLemma) -> str:
    return _marked(clip(" ".join([lemma.name, *lemma.signature.split()]), _LEMMA), lemma)


def _marked(text: str, lemma: ContextLemma) -> str:
    marks = [
        *["rests on sorry"] * lemma.rests_on_sorry,
        *["comes later"] * lemma.later,
        *[f"import {lemma.needs_import}"] * bool(lemma.needs_import),
    ]
    return f"{text} [{', '.join(marks)}]" if marks else text


def _definitions_in(texts: Sequence[str], room: int) -> dict[int, str]:
    """By their index. One that does not fit is passed over, unless it is among the nearest."""
    shown: dict[int, str] = {}
    for index, text in enumerate(texts):
        limit = max(room - min(_total(texts[index + 1 :]), room // 3), _LEAST_CUT) - 1
        if size(text) >= room and len(shown) == index and limit < room:
            text = clip(text, limit)
        if size(text) < room:
            shown[index] = text
            room -= size(text) + 1
    return shown


def _total(rows: Iterable[str]) -> int:
    return sum(size(row) + 1 for row in rows)


def _count_in(rows: Sequence[str], room: int) -> int:
    """How many of the first rows fit."""
    for count, row in enumerate(rows):
        if (room := room - size(row) - 1) < 0:
            return count
    return len(rows)


def _listed(names: Sequence[str], room: int, more: int = 0) -> str:
    count = _count_in([f"{name}," for name in names], room - 20)
    more += len(names) - count
    return ", ".join([*names[:count], *[f"{more} more"] * bool(more)])
