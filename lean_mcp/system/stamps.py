"""Tells whether any of a set of files has changed since a moment.

Many files on a local Linux disk are watched, since a `stat` for each would slow every call.
"""

import os
import threading
import weakref
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from lean_mcp.system import inotify

_WORTH_WATCHING = 64  # Fewer files are checked in a tenth of a millisecond anyway.


Signature = tuple[int, int, int, int]


def signature(path: str) -> Signature | None:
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
        self._watch = _watch(self._paths) if len(self._paths) >= _WORTH_WATCHING else None
        self._signatures = list(map(signature, self._paths))

    @classmethod
    def of(cls, signatures: Mapping[Path, Signature | None]) -> "Stamps":
        """For files that were looked at earlier."""
        stamps = cls(signatures)
        if stamps._signatures != (then := list(signatures.values())):
            stamps._watch, stamps._signatures = None, then
        return stamps

    def current(self) -> bool:
        if self._watch is not None and self._watch.quiet():
            return True
        return list(map(signature, self._paths)) == self._signatures

    def changed_between(self, start_ns: int, end_ns: int) -> bool:
        return any(found and start_ns <= found[0] <= end_ns for found in self._signatures)


class _Queue:
    """A user may have only a few inotify queues, so all watches of a process share one."""

    def __init__(self) -> None:
        self.inotify = inotify.Inotify()
        self.watches: weakref.WeakSet[_Watch] = weakref.WeakSet()
        self.lock = threading.Lock()

    def drain(self) -> None:
        with self.lock:
            if seen := self.inotify.take():
                for watch in self.watches:
                    watch.touched |= inotify.OVERFLOW in seen or bool(seen & watch.descriptors)


class _Watch:
    def __init__(self, queue: _Queue) -> None:
        self._queue = queue
        self.descriptors: set[int] = set()
        self.touched = False
        queue.drain()
        with queue.lock:
            queue.watches.add(self)

    def add(self, path: str, events: int) -> bool:
        with self._queue.lock:
            descriptor = self._queue.inotify.add(path, events)
            self.descriptors.add(descriptor)
        return descriptor >= 0 and not os.path.islink(path)  # noqa: PTH114 (faster)

    def quiet(self) -> bool:
        self._queue.drain()
        return not self.touched


@cache
def _queue(pid: int) -> _Queue:
    """One for each process: a forked one that shared ours would take our events."""
    return _Queue()


def _watch(files: Sequence[str]) -> _Watch | None:
    """None where a watch could miss a change: a missing file, a link, a mount, too few watches."""
    queue = _queue(os.getpid())
    parents = {Path(folder) for folder in {file.rpartition("/")[0] for file in files}}
    if not (queue.inotify.works and inotify.all_local(parents)):
        return None
    folders = sorted({str(up) for parent in parents for up in (parent, *parent.parents)})
    watch = _Watch(queue)
    if not all(watch.add(folder, inotify.SELF_EVENTS) for folder in folders):
        return None
    events = inotify.FILE_EVENTS | inotify.ENTRY_EVENTS  # A folder may be among them.
    return watch if all(watch.add(file, events) for file in files) else None
