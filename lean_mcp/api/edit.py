"""`lean_edit`: one change to a file, then its check. An edit that is refused changes nothing.

Both kinds of edit raise `Conflict` if someone else writes the file first.
"""

from dataclasses import replace
from pathlib import Path

from lean_mcp.api.compile import Report, compile_file, unfinished
from lean_mcp.api.outline import declarations
from lean_mcp.api.proof_extent import Doubt, Extent
from lean_mcp.api.undo import UndoableWrite
from lean_mcp.api.workspace import Conflict, Workspace
from lean_mcp.engine.activity import activity
from lean_mcp.engine.operations.checking import Declaration
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError, Unfinished
from lean_mcp.project.header import name_parts

_SHOWN = 3
_BOM = "\ufeff"


async def replace_text(
    ws: Workspace,
    path: str,
    old: str,
    new: str,
    line: int | None = None,
    *,
    timeout: float | None = None,
) -> Report:
    """Replaces the one occurrence of `old` (on `line`). An empty `old` fills a new file."""
    file = ws.project.resolve(path, write=True)
    old, new = ws.accept(old, "`old`"), ws.accept(new, "`new`")
    await ws.engine.remember_builds()
    await activity().attended()
    before = ws.read(file) if old or file.exists() else None
    raw = before or ""
    if not old and raw.strip():
        raise LeanMcpError(f"Nothing changed: {path} exists. Give the `old` text to replace.")
    start = find_once(normalise(raw), old, line) if old else 0
    UndoableWrite(ws).write(file, before, spliced(raw, start, start + len(old), new))
    return await compile_file(ws, path, timeout=timeout)


async def replace_proof(
    ws: Workspace, path: str, declaration: str, proof: str, *, timeout: float | None = None
) -> Report:
    """Replaces the declaration's body, and those of its clauses that `proof` has too."""
    file = ws.project.resolve(path, write=True)
    proof = ws.accept(proof, "`proof`").rstrip()
    if proof.lstrip().startswith(":="):
        proof = proof.lstrip().removeprefix(":=")
    if not proof:
        raise LeanMcpError("Nothing changed: `proof` is empty.")
    if proof.split()[0] in ("|", "where"):
        raise LeanMcpError(
            "Nothing changed: `proof` is the text after `:=`. Write `fun | …` or `{ … }`, or use "
            "`old` and `new`."
        )
    await ws.engine.remember_builds()
    raw = ws.read(file)
    try:
        new = await with_proof(ws, file, raw, declaration, proof, timeout)
    except Unfinished as cause:
        report = unfinished(cause)
        why = f"nothing changed, since the file cannot be read yet. {report.stopped}".strip()
        return Report(report.status, report.diagnostics, stopped=why)
    await activity().attended()
    if ws.read(file) != raw:
        raise Conflict(f"Nothing changed: {path} was edited while Lean was reading it.")
    UndoableWrite(ws).write(file, raw, new)
    return await compile_file(ws, path, timeout=timeout)


async def with_proof(
    ws: Workspace, file: Path, raw: str, name: str, proof: str, timeout: float | None = None
) -> str:
    """What `replace_proof` would write over the text `raw`."""
    mark, raw = _BOM * raw.startswith(_BOM), raw.removeprefix(_BOM)
    source = Source(normalise(raw), file, document=str(file))
    found = await named_declaration(ws, source, name, timeout)
    if found.sound and found.body == found.end:
        raise LeanMcpError(f"Nothing changed: {found.name} has no proof. Use `old` and `new`.")
    try:
        changes = Extent(source.text, found).changes(proof)
    except Doubt as doubt:
        raise LeanMcpError(
            f"Nothing changed: it is not certain where {found.name} ends, since {doubt}\n"
            "Use `old` and `new`."
        ) from None
    if found.body == found.end:
        # Only the parser can tell a statement that lacks its `:=` from one that is cut short.
        at = changes[0][0]
        tried = replace(source, text=f"{source.text[:at]} := sorry{source.text[at:]}")
        if (await named_declaration(ws, tried, name, timeout)).body != found.end + 1:
            raise LeanMcpError(
                f"Nothing changed: the statement of {found.name} does not parse. "
                "Use `old` and `new`."
            )
    for start, stop, new in reversed(changes):
        raw = spliced(raw, start, stop, new)
    return mark + raw


def spliced(raw: str, start: int, stop: int, new: str) -> str:
    """Offsets count a CRLF as one character. Untouched lines keep their own ends."""
    if "\r\n" not in raw:
        return raw[:start] + new + raw[stop:]
    text, lines = normalise(raw), raw.split("\n")

    def in_raw(offset: int) -> int:
        whole = lines[: text.count("\n", 0, offset)]
        return offset + sum(line.endswith("\r") for line in whole)

    if 2 * raw.count("\r\n") >= raw.count("\n"):
        new = new.replace("\n", "\r\n")
    return raw[: in_raw(start)] + new + raw[in_raw(stop) :]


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
        problem = (
            f"occurs {len(places)} times. Add {'`line`, or ' * (where == 'the file')}more text"
        )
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
    ws: Workspace, source: Source, name: str, timeout: float | None
) -> Declaration:
    """The one that `name` means. It may leave out namespaces."""
    wanted = name_parts(name)
    candidates = await declarations(ws, source, name, timeout)
    found = [d for d in candidates if name_parts(d.name) == wanted] or [
        d for d in candidates if name_parts(d.name)[-len(wanted) :] == wanted
    ]
    if len(found) == 1 and wanted:
        return found[0]
    if not found:
        from rapidfuzz import process

        named = [d for d in await declarations(ws, source, None, timeout) if d.name]
        closest = process.extract(name, [d.name for d in named], limit=_SHOWN)
        problem, found = "is not declared in the file", [named[i] for _, _, i in closest]
    else:
        problem = "is ambiguous"
    listed = "".join(f"\n{d.line}: {d.name}" for d in found[: 4 * _SHOWN])
    raise LeanMcpError(f"Nothing changed: {name} {problem}.{' Nearest:' if listed else ''}{listed}")
