"""Proves in one system call that none of many files was touched. Linux only.

The kernel queues an event before the write that causes it returns, so reading the queue when
asked is exact: nothing waits for a notification. Wherever that does not hold (other systems,
network and virtual-machine mounts, symbolic links, too few watches), `watch` gives None.
"""

import ctypes
import os
import struct
import sys
import weakref
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import psutil

_MODIFY, _ATTRIB, _CLOSE_WRITE, _DELETE_SELF, _MOVE_SELF = 0x2, 0x4, 0x8, 0x400, 0x800
FOLDER_EVENTS = _DELETE_SELF | _MOVE_SELF
# Being renamed over or unlinked changes a file's link count, which is an attribute.
FILE_EVENTS = FOLDER_EVENTS | _MODIFY | _ATTRIB | _CLOSE_WRITE
_EVENT = struct.Struct("iIII")  # The last is the length of the name that follows.
OVERFLOW = -1
_LOCAL = {"bcachefs", "btrfs", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}


class Watch:
    def __init__(self, queue: "_Queue", descriptors: set[int]) -> None:
        self._queue = queue
        self.descriptors = descriptors
        self.touched = False

    def quiet(self) -> bool:
        self._queue.drain()
        return not self.touched


class _Queue:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._fd = -1
        if sys.platform == "linux":
            self._fd = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._watches: weakref.WeakSet[Watch] = weakref.WeakSet()

    def watch(self, files: Sequence[str]) -> Watch | None:
        parents = {Path(folder) for folder in {file.rpartition("/")[0] for file in files}}
        folders = sorted({str(up) for parent in parents for up in (parent, *parent.parents)})
        if self._fd < 0 or not all_local(parents):
            return None
        self.drain()
        descriptors = set()
        for paths, mask in ((folders, FOLDER_EVENTS), (files, FILE_EVENTS)):
            for path in paths:
                descriptor = self._libc.inotify_add_watch(self._fd, os.fsencode(path), mask)
                if descriptor < 0 or os.path.islink(path):  # noqa: PTH114 (faster)
                    return None
                descriptors.add(descriptor)
        watch = Watch(self, descriptors)
        self._watches.add(watch)
        return watch

    def drain(self) -> None:
        if seen := events(self._fd):
            for watch in self._watches:
                watch.touched |= OVERFLOW in seen or not seen.isdisjoint(watch.descriptors)


def events(queue: int) -> set[int]:
    """Empties a queue, and gives the descriptors of the watches that had an event."""
    seen: set[int] = set()
    while True:
        try:
            data, at = os.read(queue, 4096), 0
        except BlockingIOError:
            return seen
        while at < len(data):
            descriptor, _, _, name_bytes = _EVENT.unpack_from(data, at)
            seen.add(descriptor)
            at += _EVENT.size + name_bytes


def all_local(folders: set[Path]) -> bool:
    kinds = {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
    return all(
        next((kinds[str(up)] for up in (folder, *folder.parents) if str(up) in kinds), "") in _LOCAL
        for folder in folders
    )


@cache
def _queue(pid: int) -> _Queue:
    """One for each process: a forked one that shared ours would take our events."""
    return _Queue()


def watch(files: Sequence[str]) -> Watch | None:
    """Start watching these existing files, given by absolute paths. Use it from one thread."""
    return _queue(os.getpid()).watch(files) if sys.platform == "linux" else None
