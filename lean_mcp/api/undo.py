"""Remembers the writes of `lean_edit` and `lean_fix`, so that they can be taken back.

Each write is a small file in `data_dir`, so it outlives the server. It has the earlier text of
every file that the call changed, and a hash of the text that the call left there.
"""

import hashlib
import os
import time
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from lean_mcp.api.workspace import Workspace, on_disk
from lean_mcp.engine.activity import activity
from lean_mcp.errors import LeanMcpError
from lean_mcp.store.database import store_path
from lean_mcp.system.files import write_atomically

_KEPT_WRITES = 100
_PROCESS = os.urandom(8).hex()


class _FileWrite(msgspec.Struct):
    before: str | None
    """None if there was no file."""
    after: str


class _SavedWrite(msgspec.Struct):
    author: str
    files: dict[str, _FileWrite]
    """By their paths in the project."""


class UndoableWrite:
    """What one call writes. `undo` takes back all of it, or none."""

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
        if earlier and before is not None and earlier.after == _digest(before.encode()):
            before = earlier.before
        files[name] = _FileWrite(before, _digest(text.encode()))
        # Without its record, an undo finds a text that it does not know, and refuses.
        with suppress(OSError):
            folder = _folder(self._ws)
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            known = _records(self._ws)
            # A clock that was set back must not change the order.
            number = max([time.time_ns(), *(int(record.stem) + 1 for record in known[:1])])
            self._record = self._record or folder / f"{number:020}.json"
            write_atomically(self._record, msgspec.json.encode(self._saved), mode=0o600, cache=True)
            for record in known[_KEPT_WRITES:]:
                record.unlink()


async def undo(ws: Workspace, path: str | None = None) -> list[Path]:
    """Takes back the last write that changed a file or folder, and gives all its files.

    Without `path` it is the caller's last write, or for a new caller anyone's.
    """
    project = ws.project
    place = project.root if path is None else project.resolve(path)
    await ws.engine.remember_builds()
    await activity().attended()
    found = [
        (record, saved)
        for record, saved in _saved_writes(ws)
        if any((project.root / name).is_relative_to(place) for name in saved.files)
    ]
    own = [pair for pair in found if path is None and pair[1].author == _author(activity().agent)]
    if not found:
        of = "" if path is None else f" of {path}"
        raise LeanMcpError(f"Nothing changed: there is no write{of} to take back.")
    record, saved = (own or found)[0]
    files = {project.resolve(name, write=True): write for name, write in saved.files.items()}
    for file, write in files.items():
        if (now := on_disk(file)) is None or _digest(now) != write.after:
            raise LeanMcpError(
                f"Nothing changed: {project.display(file)} was edited after that write, "
                "and an undo would lose that."
            )
    write_together(ws, {file: write.before for file, write in files.items()})
    record.unlink(missing_ok=True)
    return list(files)


def write_together(ws: Workspace, texts: Mapping[Path, str | None]) -> None:
    """Writes all the files, or none if one cannot be written. None removes a file."""
    done: dict[Path, str | None] = {}
    try:
        for file, text in texts.items():
            before = ws.read(file) if file.exists() else None
            ws.write(file, text)
            done[file] = before
    except LeanMcpError:
        for file, before in done.items():
            ws.write(file, before)
            activity().written.pop(file, None)
        raise


def _folder(ws: Workspace) -> Path:
    data = ws.settings.data_dir
    return data / "undo" / store_path(data, ws.project.root).stem


def _records(ws: Workspace) -> list[Path]:
    """The latest first."""
    folder = _folder(ws)
    with suppress(OSError):
        names = (name for name in os.listdir(folder) if name[:20].isdecimal())  # noqa: PTH208
        return [folder / name for name in sorted(names, reverse=True) if name[20:] == ".json"]
    return []


def _saved_writes(ws: Workspace) -> Iterator[tuple[Path, _SavedWrite]]:
    for record in _records(ws):
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
            yield record, msgspec.json.decode(record.read_bytes(), type=_SavedWrite)


def _author(agent: Hashable) -> str:
    return f"{_PROCESS} {hash(agent)}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
