"""Compares what a running process can read with what it may read now.

A sandbox is fixed when its process starts. After that a secret can appear where the process can
read, and a file can be saved where it cannot. Either way a new process has to take over.
"""

import ctypes
import json
import os
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from lean_mcp.project.hidden_files.tree import Tree, inode_of
from lean_mcp.project.hidden_files.visibility import SAVED_OFTEN, Visibility
from lean_mcp.system.sandbox import View

_STATX_BYTES, _STATX_BIRTH, _BIRTH_FIELD = 256, 0x800, slice(80, 92)


class TreeGuard:
    def __init__(
        self,
        visibility: Visibility,
        trees: Sequence[Tree],
        *,
        hides: bool,
        singly: Container[Tree] = (),
        unguarded: Container[Tree] = (),
    ) -> None:
        """`hides` is the sandbox's. See `Tree.view` for `singly`."""
        self._visibility, self._hides, self._singly = visibility, hides, singly
        self._version = visibility.version()
        self._tree_count = len(visibility.trees)
        self.views = tuple(tree.view(singly=tree in singly) for tree in trees)
        self._first = {t: v for t, v in zip(trees, self.views, strict=True) if t not in unguarded}
        self._latest = dict(self._first)
        hidden = (path for view in self._first.values() for path in view.hidden)
        self._births = {path: _birth(path) for path in hidden} if hides else {}
        self._exposed = False
        self._missing: dict[Tree, list[str]] = {}

    def exposed(self) -> bool:
        """Whether it can read a secret, or could at some time."""
        self._compare()
        return self._exposed

    def missing(self) -> list[str]:
        """What it may read and cannot, and what was moved away since it started."""
        self._compare()
        return [path for paths in self._missing.values() for path in paths]

    def outdated(self) -> bool:
        if self.exposed() or len(self._visibility.trees) != self._tree_count:
            return True
        inputs = self._visibility.inputs
        return any(path in inputs or not path.endswith(SAVED_OFTEN) for path in self.missing())

    def misses_input(self, request: bytes) -> bool:
        """Whether a string in the Lean text of this JSON ends in the name of a missing file."""
        return self._needs(
            path
            for path in self.missing()
            if json.dumps(f'{Path(path).name}"', ensure_ascii=False)[1:-1].encode(errors="replace")
            in request
        )

    def missed_input(self, reply: bytes | bytearray) -> bool:
        """Whether it may have tried a missing file. A wrong guess only costs a new process."""
        missing = self.missing()
        tried = missing and (b" denied" in reply or (self._hides and b"o such file" in reply))
        return self._needs(missing if tried else ())

    def _needs(self, paths: Iterable[str]) -> bool:
        needed = set(paths)
        self._visibility.inputs |= needed
        return bool(needed)

    def _compare(self) -> None:
        if (version := self._visibility.version()) == self._version:
            return
        self._version = version
        for tree, first in self._first.items():
            now = tree.view(singly=tree in self._singly)
            if now is not self._latest[tree]:
                self._latest[tree] = now
                exposed, missing = (self._covered if self._hides else _granted)(first, now)
                self._exposed |= exposed
                self._missing[tree] = missing if now.inode == first.inode else [tree.root]

    def _covered(self, first: View, now: View) -> tuple[bool, list[str]]:
        """For a sandbox that hides. A cover goes with its file, even if the name comes back."""
        covers = {
            path
            for path, inode in first.hidden.items()
            if inode_of(path) == inode and _birth(path) == self._births[path]
        }
        exposed = any(covers.isdisjoint(_up_to(now.root, path)) for path in now.hidden)
        return exposed, [path for path in covers if path not in now.hidden]


def _granted(first: View, now: View) -> tuple[bool, list[str]]:
    """For a sandbox that grants. A grant goes with its file, under any name."""
    granted = set(first.shown.values())

    def reached(path: str) -> bool:
        return any(inode_of(place) in granted for place in _up_to(now.root, path))

    exposed = any(reached(path) for path, _ in now.hidden.items() - first.hidden.items())
    missing = [path for path, _ in now.shown.items() - first.shown.items() if not reached(path)]
    gone = first.shown.keys() - now.shown.keys()
    return exposed, missing + [p for p in gone if not (p.endswith(".lean") or inode_of(p))]


def _up_to(root: Path, path: str) -> list[str]:
    """The path and its folders, below the root."""
    file = Path(path)
    return [str(place) for place in (file, *file.parents)][: len(file.parts) - len(root.parts)]


def _birth(path: str) -> bytes:
    """When the file was made. Linux gives a deleted file's inode number to the next new file."""
    found = ctypes.create_string_buffer(_STATX_BYTES)
    if statx := getattr(ctypes.CDLL(None), "statx", None):
        statx(0, os.fsencode(path), 0, _STATX_BIRTH, found)
    return found.raw[_BIRTH_FIELD]
