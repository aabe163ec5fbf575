"""Tells whether any of a set of files has changed, at the price of one `stat` each."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Signature(NamedTuple):
    # The change time moves even when a tool puts the modification time back.
    changed: int
    modified: int
    size: int
    inode: int


def signature(path: str) -> tuple[int, int, int, int] | None:
    """The fields of a `Signature`, as a plain tuple because that is faster. None if missing."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path would double the cost)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


class Snapshot:
    def __init__(self, paths: Iterable[Path | str]) -> None:
        self._paths = [str(path) for path in paths]
        self._signatures = list(map(signature, self._paths))

    def current(self) -> bool:
        return list(map(signature, self._paths)) == self._signatures

    def changed_between(self, start_ns: int, end_ns: int) -> bool:
        return any(s and start_ns <= Signature(*s).changed <= end_ns for s in self._signatures)
