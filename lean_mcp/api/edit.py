"""What one edit makes of a text. Nothing here writes a file."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lean_mcp.api.outline import declarations_before
from lean_mcp.api.proof_extent import Change, Doubt, Extent
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import Declaration
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import name_parts

_SHOWN = 3
_BOM = "\ufeff"


async def with_proof(
    ws: Workspace,
    file: Path,
    raw: str,
    name: str,
    proof: str,
    timeout: float | None = None,
    pending: Mapping[Path, str | None] = {},
) -> str:
    """Replaces the declaration's body, and those of its clauses that `proof` has too."""
    proof = ws.accept(proof, "`proof`").rstrip()
    if proof.lstrip().startswith(":="):
        proof = proof.lstrip().removeprefix(":=")
    if not proof:
        raise LeanMcpError("Nothing changed: `proof` is empty.")
    if proof.split()[0] in ("|", "where"):
        raise LeanMcpError(
            "Nothing changed: `proof` is the text after `:=`. Write `fun | …` or `{ … }`, or give "
            "the whole declaration as `new`."
        )
    mark, raw = _BOM * raw.startswith(_BOM), raw.removeprefix(_BOM)
    source = Source(normalise(raw), file, document=str(file))
    found = await named_declaration(ws, source, name, timeout, pending)
    if found.sound and found.body == found.end:
        raise LeanMcpError(f"Nothing changed: {found.name} has no proof. Use `old` and `new`.")
    try:
        changes = Extent(source.text, found, strict=bool(pending)).changes(proof)
    except Doubt as doubt:
        raise _uncertain(f"{found.name} ends", doubt) from None
    if found.body == found.end:
        # Only the parser can tell a statement that lacks its `:=` from one that is cut short.
        at = changes[0][0]
        tried = replace(source, text=f"{source.text[:at]} := sorry{source.text[at:]}")
        if (await named_declaration(ws, tried, name, timeout, pending)).body != found.end + 1:
            raise LeanMcpError(
                f"Nothing changed: the statement of {found.name} does not parse. "
                "Use `old` and `new`."
            )
    return mark + spliced_all(raw, changes)


async def with_declaration(
    ws: Workspace,
    file: Path,
    raw: str,
    name: str,
    new: str,
    timeout: float | None = None,
    pending: Mapping[Path, str | None] = {},
) -> tuple[str, str]:
    """Replaces all of a declaration, or deletes it. Also says what went without being named."""
    new = ws.accept(new, "`new`").strip()
    mark, raw = _BOM * raw.startswith(_BOM), raw.removeprefix(_BOM)
    source = Source(normalise(raw), file, document=str(file))
    found = await named_declaration(ws, source, name, timeout, pending)
    extent = Extent(source.text, found, strict=bool(pending))
    try:
        change = extent.replacement(new)
    except Doubt as doubt:
        raise _uncertain(f"{found.name} starts and ends", doubt) from None
    text = mark + spliced(raw, *change)
    if not new:
        return text, "" if name_parts(found.name) == name_parts(name) else f"deleted {found.name}"
    lost = ", ".join(extent.dropped_by(new))
    return text, lost and f"{found.name} no longer has its {lost}"


def _uncertain(what: str, doubt: Doubt) -> LeanMcpError:
    return LeanMcpError(
        f"Nothing changed: it is not certain where {what}, since {doubt}\nUse `old` and `new`."
    )


def spliced(raw: str, start: int, stop: int, new: str) -> str:
    return spliced_all(raw, [(start, stop, new)])


def spliced_all(raw: str, changes: Sequence[Change]) -> str:
    """The changes are in order. Offsets count a CRLF as one character.

    Untouched lines keep their own ends.
    """
    pairs = [found.start() - n for n, found in enumerate(re.finditer("\r\n", raw))]
    end = "\r\n" if pairs and 2 * len(pairs) >= raw.count("\n") else "\n"
    parts: list[str] = []
    kept = 0
    for start, stop, new in changes:
        parts += raw[kept : start + bisect_left(pairs, start)], new.replace("\n", end)
        kept = stop + bisect_left(pairs, stop)
    return "".join([*parts, raw[kept:]])


def find_all(text: str, old: str) -> list[int]:
    """The offsets of the matches that do not overlap an earlier one. There is at least one."""
    return [m.start() for m in re.finditer(re.escape(old), text)] or [find_once(text, old, None)]


def find_once(text: str, old: str, line: int | None, where: str = "the file") -> int:
    """The offset of the one match of `old`. Its errors show the others, or the nearest."""
    places: list[tuple[int, int]] = []
    at, number, counted = text.find(old), 1, 0
    while at >= 0:
        number, counted = number + text.count("\n", counted, at), at
        places.append((at, number))
        at = text.find(old, at + 1)
    if not places:
        raise LeanMcpError(f"Nothing changed: `old` is not in {where}.{_nearest(text, old)}")
    span = old.rstrip("\n").count("\n")
    chosen = places if line is None else [p for p in places if p[1] == line]
    if line is not None and not chosen:
        chosen = [p for p in places if p[1] < line <= p[1] + span]
    if len(chosen) == 1:
        return chosen[0][0]
    if line is None:
        ways = "`line` or `all`, or " * (where == "the file")
        problem = f"occurs {len(places)} times. Add {ways}more text"
    elif chosen:
        problem = f"occurs {len(chosen)} times on line {line}. Give more text"
    else:
        problem = f"is not on line {line}. It is on"
    lines = text.split("\n")
    numbers = sorted({number for _, number in chosen or places}, key=lambda n: abs(n - (line or 0)))
    shown = "".join(f"\n{n}: {lines[n - 1][:200]}" for n in sorted(numbers[: 4 * _SHOWN]))
    raise LeanMcpError(f"Nothing changed: `old` {problem}:{shown}")


def _nearest(text: str, old: str) -> str:
    from rapidfuzz import fuzz, process

    lines, wanted = text.split("\n"), old.strip("\n").split("\n")[:20]
    size = len(wanted)
    windows = ["\n".join(lines[i : i + size])[:2000] for i in range(len(lines))]
    scorer = fuzz.WRatio if size == 1 else fuzz.ratio
    best = process.extract("\n".join(wanted)[:2000], windows, scorer=scorer, score_cutoff=50)
    shown: list[int] = []
    for _, _, i in best:
        if len(shown) < _SHOWN and all(abs(i - other) >= size for other in shown):
            shown.append(i)
    rows = [
        f"\n{n + 1}: {row[:200]}" for i in shown for n, row in enumerate(lines[i : i + size], i)
    ]
    return " Nearest:" + "".join(rows) if rows else ""


async def named_declaration(
    ws: Workspace,
    source: Source,
    name: str,
    timeout: float | None,
    pending: Mapping[Path, str | None] = {},
) -> Declaration:
    """The one that `name` means. It may leave out namespaces."""
    wanted = name_parts(name)
    candidates = await declarations_before(ws, source, pending, name, timeout)
    found = [d for d in candidates if name_parts(d.name) == wanted] or [
        d for d in candidates if name_parts(d.name)[-len(wanted) :] == wanted
    ]
    if len(found) == 1 and wanted:
        return found[0]
    if not found:
        from rapidfuzz import process

        named = [d for d in await declarations_before(ws, source, pending, None, timeout) if d.name]
        closest = process.extract(name, [d.name for d in named], limit=_SHOWN)
        problem, found = "is not declared in the file", [named[i] for _, _, i in closest]
    else:
        problem = "is ambiguous"
    listed = "".join(f"\n{d.line}: {d.name}" for d in found[: 4 * _SHOWN])
    raise LeanMcpError(f"Nothing changed: {name} {problem}.{' Nearest:' if listed else ''}{listed}")
