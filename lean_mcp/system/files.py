"""Writes a file in one step: a reader, or a crash, finds the old content or all of the new.

Each writer fills a draft of its own beside the file, and renames it. Of several, the last wins.
"""

import os
import platform
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lean_mcp.system import posix

# Machines and containers may share a folder, but not their pids.
_DRAFT = f".lean-mcp-draft-{zlib.crc32(os.fsencode(platform.node())):08x}-"


@contextmanager
def atomic_write(path: Path, *, mode: int = 0o666, cache: bool = False) -> Iterator[BinaryIO]:
    """Gives a file that takes the place of `path` if the block ends without an error.

    A file that exists keeps its permissions. A new one gets `mode`, less the umask.

    The content is on the disk before the rename, and drafts that crashes left in the folder are
    removed. A `cache` skips both for speed: its owner must survive a damaged file, and must
    clear the folder from time to time.
    """
    draft = draft_beside(path)
    with open_draft(draft, path, mode=mode, cache=cache) as file:
        yield file
    with _removed_on_error(draft):
        draft.replace(path)


def draft_beside(path: Path) -> Path:
    return path.with_name(f"{_DRAFT}{os.getpid()}-{os.urandom(6).hex()}")


@contextmanager
def open_draft(draft: Path, path: Path, *, mode: int, cache: bool = False) -> Iterator[BinaryIO]:
    """All of `atomic_write` but the rename."""
    if not cache:
        _remove_abandoned_drafts(path.parent)
    kept = None
    with suppress(FileNotFoundError):
        mode = kept = stat.S_IMODE(path.stat().st_mode)
    with (
        _removed_on_error(draft),
        open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file,
    ):
        if kept is not None:
            draft.chmod(kept)
        yield file
        if not cache:
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def _removed_on_error(draft: Path) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


def sync_folder(folder: Path) -> None:
    """Puts its renames on the disk, where the file system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def on_disk(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None


@contextmanager
def open_untrusted(path: Path) -> Iterator[BinaryIO]:
    """Opens a file that Lean code wrote. Raises `OSError` for a link of either kind, which could
    name a file that the code may not read."""
    with os.fdopen(posix.open_no_link(path), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or status.st_nlink != 1:
            raise OSError("it is not a regular file")
        yield file


def write_atomically(path: Path, data: bytes, *, mode: int = 0o666, cache: bool = False) -> None:
    """`atomic_write`, for content that is at hand."""
    with atomic_write(path, mode=mode, cache=cache) as file:
        file.write(data)


def _remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(f"{_DRAFT}*"):
        import psutil

        with suppress(OSError, ValueError, OverflowError):
            if not psutil.pid_exists(int(draft.name.removeprefix(_DRAFT).partition("-")[0])):
                draft.unlink()
