"""`lean_edit`: changes to one file or several, then their check. They are made whole or not at all.

An edit raises `Conflict` if someone else writes one of its files first.
"""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Generic

from lean_mcp.api.compile import Report, compile_file, unfinished
from lean_mcp.api.edit import (
    find_all,
    find_once,
    spliced,
    spliced_all,
    with_declaration,
    with_proof,
)
from lean_mcp.api.outline import Pending
from lean_mcp.api.project_status import AnyReport, ProjectReport, compile_files
from lean_mcp.api.undo import write_all
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import activity
from lean_mcp.engine.source import difference, normalise
from lean_mcp.errors import LeanMcpError, Unfinished

MOST_EDITS = 1000
_KINDS = "`old` and `new`, `declaration` and `proof`, `declaration` and `new`, or `text`"
_UNCHANGED = "the text was already so, and `undo` skips this call"


@dataclass(frozen=True)
class Edit:
    """One change, with the arguments of `lean_edit`."""

    path: str | os.PathLike[str]
    _: KW_ONLY
    old: str | None = None
    new: str | None = None
    line: int | None = None
    all: bool = False
    declaration: str | None = None
    proof: str | None = None
    text: str | None = None


@dataclass(frozen=True)
class Edited(Generic[AnyReport]):
    report: AnyReport
    written: bool = True
    """False if Lean could not read a file to find a declaration. The report says why."""
    notes: list[str] = field(default_factory=list)
    """What was replaced that the caller did not spell out, or that nothing was."""


class _Unread(Exception):
    def __init__(self, name: str, cause: Unfinished) -> None:
        report = unfinished(cause)
        why = f"nothing changed, since the file cannot be read yet. {report.stopped}".strip()
        self.name, self.report = name, Report(report.status, report.diagnostics, stopped=why)


async def edit_file(
    ws: Workspace, edits: Sequence[Edit], *, timeout: float | None = None
) -> Edited[Report]:
    """For edits that are all of one file."""
    try:
        notes = await _make(ws, edits, timeout)
    except _Unread as unread:
        return Edited(unread.report, written=False)
    return Edited(await compile_file(ws, os.fspath(edits[0].path), timeout=timeout), notes=notes)


async def edit_files(
    ws: Workspace, edits: Sequence[Edit], *, timeout: float | None = None
) -> Edited[ProjectReport]:
    """Each edit sees the text that the earlier ones left."""
    try:
        notes = await _make(ws, edits, timeout)
    except _Unread as unread:
        report = ProjectReport(unread.report.status, {unread.name: unread.report})
        return Edited(report, written=False)
    return Edited(await compile_files(ws, files_of(ws, edits), timeout=timeout), notes=notes)


def files_of(ws: Workspace, edits: Sequence[Edit]) -> list[Path]:
    return [*dict.fromkeys(_resolved(ws, edits).values())]


def _resolved(ws: Workspace, edits: Sequence[Edit]) -> dict[str, Path]:
    if not 0 < len(edits) <= MOST_EDITS:
        raise LeanMcpError(f"Nothing changed: give from 1 to {MOST_EDITS} edits.")
    paths = dict.fromkeys(os.fspath(edit.path) for edit in edits)
    return {path: ws.project.resolve(path, write=True) for path in paths}


async def _make(ws: Workspace, edits: Sequence[Edit], timeout: float | None) -> list[str]:
    """Writes the files, and gives the notes."""
    files = _resolved(ws, edits)
    await ws.engine.remember_builds()
    if not any(edit.declaration for edit in edits):
        await activity().attended()
    before = {file: ws.read_if_there(file) for file in files.values()}
    texts, notes = dict(before), []
    for number, edit in enumerate(edits, 1):
        file = files[os.fspath(edit.path)]
        name = ws.project.display(file)
        which = f"edit {number} ({name}): " if edits[1:] else ""
        others = {f: t for f, t in texts.items() if f != file and (t is None or t != before[f])}
        try:
            text, note = await _applied(ws, edit, file, texts[file], others, timeout)
            ws.accept(text, name)
        except Unfinished as cause:
            raise _Unread(name, cause) from None
        except LeanMcpError as error:
            if not which:
                raise
            why = str(error).removeprefix("Nothing changed: ")
            raise LeanMcpError(f"Nothing changed: {which}{why}") from None
        texts[file] = text
        notes += [f"{which}{note}"] if note else []
    await activity().attended()
    write_all(ws, {file: (before[file], text) for file, text in texts.items()})
    return [_UNCHANGED] if texts == before else notes


async def _applied(
    ws: Workspace,
    edit: Edit,
    file: Path,
    before: str | None,
    others: Pending,
    timeout: float | None,
) -> tuple[str, str]:
    """The text after one edit, and a note on it."""
    raw, name = before or "", ws.project.display(file)
    if before is None and (edit.old or edit.declaration):
        raise LeanMcpError(f"There is no file {name}.")
    if edit.all and (not edit.old or edit.line is not None):
        raise LeanMcpError("Nothing changed: `all` goes with `old` and `new`, and without `line`.")
    if edit.text is not None and edit.line is not None:
        raise LeanMcpError(
            "Nothing changed: `text` replaces the whole file, so it takes no `line`."
        )
    match edit:
        case Edit(text=str(text), old=None, new=None, declaration=None, proof=None):
            text = ws.accept(text, "`text`")
            start, old_stop, stop = difference(normalise(raw), text)
            return spliced(raw, start, old_stop, text[start:stop]), ""
        case Edit(new=str(new), declaration=None, proof=None, text=None):
            old, new = ws.accept(edit.old or "", "`old`"), ws.accept(new, "`new`")
            if not old and raw.strip():
                raise LeanMcpError(
                    f"Nothing changed: {name} exists. Give the `old` text to replace, or `text` "
                    "for all of it."
                )
            if not edit.all:
                start = find_once(normalise(raw), old, edit.line) if old else 0
                return spliced(raw, start, start + len(old), new), ""
            starts = find_all(normalise(raw), old)
            ws.project.require_size(len(starts) * len(new), name)
            text = spliced_all(raw, [(start, start + len(old), new) for start in starts])
            return text, f"replaced {len(starts)} {'matches' if starts[1:] else 'match'}"
        case Edit(declaration=str(declared), proof=str(proof), old=None, new=None, text=None):
            return await with_proof(ws, file, raw, declared, proof, timeout, others), ""
        case Edit(declaration=str(declared), new=str(new), old=None, proof=None, text=None):
            return await with_declaration(ws, file, raw, declared, new, timeout, others)
    raise LeanMcpError(f"Nothing changed: give {_KINDS}.")
