"""Linux's inotify, which tells in one system call whether any of thousands of paths was touched.

The kernel queues an event before the write that causes it returns, so reading the queue when asked
is exact. watchfiles cannot stand in: it hands events over from a thread, some time later.
"""

import ctypes
import os
import struct
import sys
import weakref
from collections.abc import Iterable
from pathlib import Path

import psutil

_MODIFY, _ATTRIB, _CLOSE_WRITE, _DELETE_SELF, _MOVE_SELF = 0x2, 0x4, 0x8, 0x400, 0x800
_KEEP_EARLIER_EVENTS = 0x20000000
SELF_EVENTS = _DELETE_SELF | _MOVE_SELF
# Being renamed over or unlinked changes a file's link count, which is an attribute.
FILE_EVENTS = SELF_EVENTS | _MODIFY | _ATTRIB | _CLOSE_WRITE
ENTRY_EVENTS = SELF_EVENTS | 0x40 | 0x80 | 0x100 | 0x200  # Moved out, moved in, created, deleted.
OVERFLOW = -1
_EVENT = struct.Struct("iIII")  # The last is the length of the name that follows.
_LOCAL = {"bcachefs", "btrfs", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}


class Inotify:
    """One queue of events."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._fd = -1
        if sys.platform == "linux":
            self._fd = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.works = self._fd >= 0
        if self.works:
            weakref.finalize(self, os.close, self._fd)

    def add(self, path: str | Path, events: int) -> int:
        """The descriptor of the watch. It is negative if the path cannot be watched."""
        events |= _KEEP_EARLIER_EVENTS
        return int(self._libc.inotify_add_watch(self._fd, os.fsencode(path), events))

    def take(self) -> set[int]:
        """Empties the queue, and gives the descriptors that had an event, or `OVERFLOW`."""
        seen: set[int] = set()
        while True:
            try:
                data, at = os.read(self._fd, 4096), 0
            except BlockingIOError:
                return seen
            while at < len(data):
                descriptor, _, _, name_bytes = _EVENT.unpack_from(data, at)
                seen.add(descriptor)
                at += _EVENT.size + name_bytes


def all_local(folders: Iterable[Path]) -> bool:
    """On a network or virtual-machine mount, another machine's writes cause no event."""
    kinds = {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
    return all(
        next((kinds[str(up)] for up in (folder, *folder.parents) if str(up) in kinds), "") in _LOCAL
        for folder in folders
    )
