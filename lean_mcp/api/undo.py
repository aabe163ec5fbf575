"""Remembers the writes of edits, fixes and refactorings, so that they can be taken back.

Each write is a small file in `data_dir`, so it outlives the server. For every file that the call
changed, it has the text that was replaced and a hash of the text that the call left there.
"""

import hashlib
import os
import time
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import Write, activity
from lean_mcp.engine.source import difference
from lean_mcp.errors import LeanMcpError
from lean_mcp.system.files import on_disk

_KEPT_WRITES = 100
_PROCESS = os.urandom(8).hex()


class _FileWrite(msgspec.Struct):
    digest: str | None
    """Of the text that was written. None if the file was removed."""
    start: int
    stop: int
    replaced: str | None
    """What stood in the place of that text's range. None if there was no file."""

    @classmethod
    def of(cls, before: str | None, text: str | None) -> "_FileWrite":
        start, old_stop, stop = difference(before or "", text or "")
        return cls(_digest(text), start, stop, before and before[start:old_stop])

    def taken_back(self, text: str | None) -> str | None:
        if self.replaced is None:
            return None
        return (text or "")[: self.start] + self.replaced + (text or "")[self.stop :]


class _SavedWrite(msgspec.Struct):
    author: str
    files: dict[str, _FileWrite]
    """By their paths in the project."""


class UndoableWrite:
    """What one call writes, a file at a time. `undo` takes back all of it, or none."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._saved = _SavedWrite(_author(activity().agent), {})
        self._record: Path | None = None

    def write(self, file: Path, before: str | None, text: str) -> None:
        """As `Workspace.write`. `before` is the text that was just read, or None for a new file."""
        self._ws.write(file, text)
        if text == before:
            return
        name, files = self._ws.project.display(file), self._saved.files
        earlier = files.get(name)
        if earlier and earlier.digest == _digest(before):
            before = earlier.taken_back(before)
        files[name] = _FileWrite.of(before, text)
        self._record = self._record or _next_record(self._ws)
        self._ws.journal.keep({self._record: Write(None, msgspec.json.encode(self._saved))})


def write_all(ws: Workspace, texts: Mapping[Path, tuple[str | None, str | None]]) -> None:
    """Takes each file from its first text to its second, or none of them. None is no file.

    Raises `Conflict` if a file differs from its first text. One `undo` takes back all of it.
    The paths come from `Project.resolve`, and the texts have their own line ends, as in
    `Workspace.read`. Await `engine.remember_builds()` and then `activity().attended()` first.
    """
    files = {
        ws.project.display(file): _FileWrite.of(before, text)
        for file, (before, text) in texts.items()
        if before != text
    }
    saved = msgspec.json.encode(_SavedWrite(_author(activity().agent), files))
    ws.write_together(texts, {_next_record(ws): Write(None, saved)} if files else {})


async def undo(ws: Workspace, path: str | None = None) -> list[Path]:
    """Takes back the last write that changed a file or folder, and gives all its files.

    Without `path` it is the caller's own last write.
    """
    project = ws.project
    await ws.engine.remember_builds()
    await activity().attended()
    ws.journal.recover()
    record, saved = _last_write(ws, path)
    texts: dict[Path, tuple[str | None, str | None]] = {}
    for name, write in saved.files.items():
        file = project.resolve(str(project.root / name), write=True)
        # The name may have become a link to a copy.
        if file != project.root / name or _digest(now := ws.read_if_there(file)) != write.digest:
            raise LeanMcpError(
                f"Nothing changed: {name} was edited after that write, and an undo would lose that."
            )
        texts[file] = (now, write.taken_back(now))
    ws.write_together(texts, {record: Write(on_disk(record), None)})
    return list(texts)


def _last_write(ws: Workspace, path: str | None) -> tuple[Path, _SavedWrite]:
    root, author = ws.project.root, _author(activity().agent)
    place = None if path is None else ws.project.resolve(path)
    latest = None
    for record, saved in _saved_writes(ws):
        files = (root / name for name in saved.files)
        if any(file.is_relative_to(place) for file in files) if place else saved.author == author:
            return record, saved
        latest = latest or next(iter(saved.files), None)
    if path is None and latest:
        raise LeanMcpError(
            "Nothing changed: you have no write to take back. For that of another agent or an "
            f"earlier connection, give `path`. The last one changed {latest}."
        )
    of = "" if path is None else f" of {path}"
    raise LeanMcpError(f"Nothing changed: there is no write{of} to take back.")


def _next_record(ws: Workspace) -> Path:
    """The file for a new record. The oldest ones make room."""
    folder = ws.journal.folder
    known = _record_names(folder)
    ws.journal.keep({folder / old: Write(None, None) for old in known[_KEPT_WRITES:]})
    # A clock that was set back must not change the order.
    return folder / f"{max([time.time_ns(), *(int(latest) + 1 for latest in known[:1])]):020}"


def _record_names(folder: Path) -> list[str]:
    """The latest first."""
    with suppress(OSError):
        return sorted(filter(str.isdecimal, os.listdir(folder)), reverse=True)  # noqa: PTH208
    return []


def _saved_writes(ws: Workspace) -> Iterator[tuple[Path, _SavedWrite]]:
    folder = ws.journal.folder
    for name in _record_names(folder):
        try:
            saved = msgspec.json.decode((folder / name).read_bytes(), type=_SavedWrite)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError):
            continue
        yield folder / name, saved


def _author(agent: Hashable) -> str:
    return f"{_PROCESS} {hash(agent)}"


def _digest(text: str | None) -> str | None:
    return None if text is None else hashlib.sha256(text.encode()).hexdigest()
