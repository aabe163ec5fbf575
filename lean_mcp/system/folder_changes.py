"""Tells which of many folders have gained or lost an entry, and which files were written.

The answer is exact at the moment of asking. On a local Linux disk it takes one system call (see
`inotify`), and elsewhere one `stat` for each path.
"""

import time
from collections import defaultdict
from pathlib import Path

from lean_mcp.system import inotify
from lean_mcp.system.stamps import signature

TICK_NS = 20_000_000  # Two changes that are this close may get the same time.


class FolderChanges:
    def __init__(self) -> None:
        self._inotify = inotify.Inotify()
        self._watched: defaultdict[int, set[str]] = defaultdict(set)
        self._polled: dict[str, object] = {}
        self._local: dict[int, bool] = {}

    def add(self, path: str) -> None:
        """Has `take` report the next change to this path, which need not exist."""
        if (descriptor := self._watch(Path(path))) >= 0:
            self._watched[descriptor].add(path)
        else:
            found = signature(path)
            recent = found and abs(time.time_ns() - found[0]) < TICK_NS
            self._polled.setdefault(path, "unsettled" if recent else found)

    def take(self) -> set[str]:
        """The paths that may have changed. Each has to be added again."""
        changed = {path for path, old in self._polled.items() if signature(path) != old}
        for path in changed:
            del self._polled[path]
        for descriptor in self._inotify.take() if self._watched else ():
            for lost in list(self._watched) if descriptor == inotify.OVERFLOW else [descriptor]:
                changed |= self._watched.pop(lost, set())
        return changed

    def _watch(self, path: Path) -> int:
        if not self._inotify.works:
            return -1
        try:
            nearest = path if path.exists() else next(filter(Path.exists, path.parents))
            device = nearest.stat().st_dev
            events = inotify.ENTRY_EVENTS if nearest.is_dir() else inotify.FILE_EVENTS
        except OSError:
            return -1
        if device not in self._local:
            self._local[device] = inotify.all_local({nearest.resolve()})
        if not self._local[device]:
            return -1
        return self._inotify.add(nearest, events)
