"""Tells whether any of a set of files has changed since a moment."""

import os
from collections.abc import Iterable
from pathlib import Path

from lean_mcp.system import inotify

_WORTH_WATCHING = 64  # Fewer files are checked in a tenth of a millisecond anyway.


def signature(path: str) -> tuple[int, int, int, int] | None:
    """None if it is missing. The change time, first, moves even if the other time is put back."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path would double the cost)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


class Stamps:
    def __init__(self, paths: Iterable[Path | str]) -> None:
        self._paths = [str(path) for path in paths]
        # The watch starts first, so that no change falls between the two.
        self._watch = inotify.watch(self._paths) if len(self._paths) >= _WORTH_WATCHING else None
        self._signatures = list(map(signature, self._paths))

    def current(self) -> bool:
        if self._watch is not None and self._watch.quiet():
            return True
        return list(map(signature, self._paths)) == self._signatures

    def changed_between(self, start_ns: int, end_ns: int) -> bool:
        return any(found and start_ns <= found[0] <= end_ns for found in self._signatures)
