"""The files that the index is kept in.

A file appears in one step, so one that exists is whole.
"""

import time
import zlib
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from lean_mcp.engine.operations.searching import ModuleRecord
from lean_mcp.system.files import atomic_write

# Raise it when records or indexes change their content.
_FORMAT = "3"
_DAY = 24 * 3600


def index_folder(cache_dir: Path, engine: str) -> Path:
    # The language server's records hold less, and must never be taken for the worker's.
    return cache_dir / "index" / (_FORMAT if engine == "worker" else f"{_FORMAT}-{engine}")


def prune(folder: Path, unused_days: int = 30) -> None:
    for file in folder.glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - file.stat().st_mtime > unused_days * _DAY:
                file.unlink()


def index_file(path: Path) -> AbstractContextManager[BinaryIO]:
    """Opens one to write. It is private, as it may tell of the user's own code."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return atomic_write(path, mode=0o600, cache=True)


def save_record(path: Path, record: ModuleRecord) -> None:
    with index_file(path) as file:
        file.write(zlib.compress(msgspec.json.encode(record), 1))


def load_record(path: Path) -> ModuleRecord:
    """A damaged record is removed, so that the next build reads its module again."""
    try:
        return msgspec.json.decode(zlib.decompress(path.read_bytes()), type=ModuleRecord)
    except zlib.error:
        path.unlink()
        raise
