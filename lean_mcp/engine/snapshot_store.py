"""The folder of snapshots, which all projects and all lean-mcp processes share.

A file holds what a worker wrote, a `Label`, the label's length, and a checksum of those three.
It appears in one step and never changes, so no lock is needed. Every method waits for the disk.
"""

import os
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import msgspec
from xxhash import xxh3_128

from lean_mcp.system import posix
from lean_mcp.system.files import atomic_write, open_untrusted

_CHUNK_BYTES = 1 << 20
_LENGTH_BYTES = 8
_CHECKSUM_BYTES = 16
_KEEP_UNUSED_SECONDS = 30 * 24 * 3600


class Label(msgspec.Struct):
    key: str
    identity: str
    """Of the compiled files that it points into."""
    files: list[str] = []
    """For a header snapshot: those files."""
    header: str | None = None
    """For a document: the checksum of the header snapshot that it points into, if any."""


@dataclass(frozen=True)
class Snapshot:
    path: Path
    label: Label
    checksum: str


class SnapshotStore:
    def __init__(self, folder: Path, budget: int) -> None:
        """`budget` is in bytes."""
        self._folder = folder
        self._budget = budget

    def has(self, key: str) -> bool:
        """It may be damaged."""
        return os.path.lexists(self._path(key))

    def lend(self, key: str, scratch: Path) -> Snapshot | None:
        """Links it into a worker's folder, from which the caller must delete it.

        None if it is missing, or if it is damaged, in which case it is deleted.
        """
        link = scratch / secrets.token_hex(8)
        try:
            link.hardlink_to(self._path(key))
        except OSError:
            return None
        with suppress(OSError, ValueError), os.fdopen(posix.open_no_link(link), "rb") as file:
            label, checksum = _verified(file)
            if label.key == key:
                self.touch(key)
                return Snapshot(link, label, checksum)
        link.unlink(missing_ok=True)
        self.discard(key)
        return None

    def add(self, written: Path, label: Label) -> None:
        """Copies a file that a worker wrote. Raises `OSError`."""
        with open_untrusted(written) as source:
            status = os.fstat(source.fileno())
            ending = msgspec.json.encode(label)
            ending += len(ending).to_bytes(_LENGTH_BYTES)
            if (size := status.st_size + len(ending) + _CHECKSUM_BYTES) > self._budget:
                raise OSError("it is larger than the snapshot_mb setting")
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self.discard(label.key)
            self._shrink(self._budget - size)
            with atomic_write(self._path(label.key), mode=0o600) as copy:
                checksum = _hashed(source, status.st_size, copy)
                checksum.update(ending)
                copy.write(ending + checksum.digest())
        self._shrink(self._budget)  # Another process may have added one meanwhile.

    def touch(self, key: str) -> None:
        """Counts as a use."""
        with suppress(OSError):
            os.utime(self._path(key))

    def discard(self, key: str) -> None:
        """A worker that has mapped it can go on."""
        with suppress(OSError):
            self._path(key).unlink()

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.snapshot"

    def _shrink(self, size: int) -> None:
        """Deletes the least recently used beyond this size, and those that are long unused."""
        found = []
        for file in self._folder.glob("*.snapshot"):
            with suppress(OSError):
                status = file.stat()
                found.append((status.st_mtime, status.st_size, file))
        for used, length, file in sorted(found, reverse=True):
            size -= length
            if size < 0 or time.time() - used > _KEEP_UNUSED_SECONDS:
                file.unlink(missing_ok=True)


def _hashed(file: BinaryIO, length: int, copy: BinaryIO | None = None) -> xxh3_128:
    """Reads the next `length` bytes."""
    checksum = xxh3_128()
    while length > 0:
        if not (chunk := file.read(min(length, _CHUNK_BYTES))):
            raise OSError("it became shorter")
        length -= len(chunk)
        checksum.update(chunk)
        if copy:
            copy.write(chunk)
    return checksum


def _verified(file: BinaryIO) -> tuple[Label, str]:
    """Its label and its checksum. Raises `ValueError` or `OSError` if it is damaged."""
    checksum = _hashed(file, os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES)
    if checksum.digest() != file.read():
        raise ValueError("wrong checksum")
    end = file.seek(-_CHECKSUM_BYTES - _LENGTH_BYTES, os.SEEK_END)
    length = int.from_bytes(file.read(_LENGTH_BYTES))
    file.seek(end - length)
    return msgspec.json.decode(file.read(length), type=Label), checksum.hexdigest()
