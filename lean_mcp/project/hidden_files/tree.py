"""Divides a package's folder into what may be read and what is secret.

Hidden and git-ignored files are secret, under any name that a hard link gives them. Lean sources,
Lake's files and builds are not. A symbolic link is neither: what it leads to decides.
"""

import os
import time
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISDIR, S_ISLNK
from typing import NamedTuple

from lean_mcp.project.manifest import LAKEFILES, MANIFEST
from lean_mcp.system.folder_changes import TICK_NS, FolderChanges
from lean_mcp.system.gitignore import Unignored, unignored
from lean_mcp.system.sandbox import View
from lean_mcp.system.stamps import signature

LAKE_FILES = {*LAKEFILES, MANIFEST, "lean-toolchain"}
_SEARCHED_ENTRIES = 2000  # How far a secret folder is searched for Lean sources.


@dataclass(frozen=True)
class Rules:
    """What all trees of a project share. The first three hold absolute paths."""

    roots: Container[str]  # Another tree decides on each of these.
    opened: Container[str]
    closed: Container[str]
    cache_dir: Path


class _Entry(NamedTuple):
    inode: int
    is_folder: bool
    has_aliases: bool


@dataclass
class _Part:
    """A folder, with all that is below it."""

    shown: dict[str, int] = field(default_factory=dict)
    hidden: dict[str, int] = field(default_factory=dict)
    aliased: dict[str, int] = field(default_factory=dict)
    whole: bool = True


class Tree:
    def __init__(self, root: str, rules: Rules, changes: FolderChanges, *, fetched: bool) -> None:
        """In a `fetched` package, all but the hidden entries at the top is published or built."""
        self.root = root
        self._rules, self._changes, self._fetched = rules, changes, fetched
        self._listings: dict[str, dict[str, _Entry]] = {}
        self._inodes: dict[str, int] = {}
        self._parts: dict[str, _Part] = {}
        self._ignored: dict[str, bool] = {}
        self._ignore_files: dict[str, object] = {}
        self._git_entries: dict[str, object] = {}
        self._entered: set[str] = set()
        self._passed_over: set[str] = set()
        self._answers: dict[str, Unignored] = {}
        self._asked = 0
        self._aliased: dict[str, int] = {}
        self._secret_inodes: set[int] = set()
        self._views: dict[bool, View] = {}

    def view(self, *, singly: bool = False) -> View:
        """With `singly`, a folder of sources is given file by file, without what it gains later."""
        if False not in self._views:
            self._views[False] = self._scan()
        if singly not in self._views:
            view = self._views[False]
            files = dict(item for pair in view.shown.items() for item in self._files(*pair))
            self._views[True] = View(view.root, view.inode, files, view.hidden)
        return self._views[singly]

    def forget(self) -> None:
        self._parts.clear()
        self._views.clear()

    def notice(self, changed: set[str]) -> bool:
        """Takes in what `FolderChanges` reported, and tells whether the view may have changed."""
        for path in changed & self._ignore_files.keys():
            before = self._ignore_files[path]
            self._depend_on(path)
            if self._ignore_files[path] != before:
                self._forget_git()
        for folder in changed & self._inodes.keys():
            if folder in self._inodes and inode_of(folder) != self._inodes[folder]:
                for stale in [f for f in self._inodes if f"{f}/".startswith(f"{folder}/")]:
                    self._drop(stale)
                    self._entered.discard(stale)
            self._drop(folder)
        return not self._views

    def _forget_git(self) -> None:
        self._ignored.clear()
        self._answers.clear()
        self._passed_over.clear()
        self.forget()

    def _drop(self, folder: str) -> None:
        self._passed_over.discard(folder)
        self._listings.pop(folder, None)
        self._inodes.pop(folder, None)
        self._views.clear()
        for up in (folder, *map(str, Path(folder).parents)):
            self._parts.pop(up, None)

    def _scan(self) -> View:
        part = self._part(self.root, self.root, "source")
        if part.aliased != self._aliased:  # Rare, so it may be slow.
            self._secret_inodes = set()
            self._listings.clear()
            self.forget()
            part = self._part(self.root, self.root, "source")
            self._aliased = part.aliased
            secrets = (inode_of(file) for path in part.hidden for file in self._walk(path))
            self._secret_inodes = {*part.aliased.values()} & {*secrets} if part.aliased else set()
            self.forget()
            part = self._part(self.root, self.root, "source")
        self._answers.clear()
        return View(Path(self.root), self._inodes[self.root], part.shown, part.hidden)

    def _part(self, folder: str, repository: str, kind: str) -> _Part:
        """`kind` is `source`, `hidden`, `lake` or `build`."""
        if folder in self._parts:
            return self._parts[folder]
        part, listing = _Part(), self._list(folder)
        if ".git" in listing:
            repository = folder
        if ".gitignore" in listing and f"{folder}/.gitignore" not in self._ignore_files:
            self._depend_on(f"{folder}/.gitignore")
        for name, entry in listing.items():
            path = f"{folder}/{name}"
            verdict = self._classify(path, name, entry, repository, kind)
            if isinstance(verdict, str):
                if verdict == "build":  # It may have been taken for sources while it was empty.
                    self._parts.pop(path, None)
                inner = self._part(path, repository, verdict)
                part.aliased |= inner.aliased
                if inner.whole and verdict in ("source", "build"):
                    verdict = True
                elif inner.hidden and not inner.shown:
                    verdict = False
                else:
                    part.shown |= inner.shown
                    part.hidden |= inner.hidden
                    verdict = None
            if entry.has_aliases:
                part.aliased[path] = entry.inode
            if verdict is not None:
                (part.shown if verdict else part.hidden)[path] = entry.inode
            part.whole &= bool(verdict)
        if kind != "build":  # Or `_files` would take it apart.
            self._parts[folder] = part
        return part

    def _classify(
        self, path: str, name: str, entry: _Entry, repository: str, kind: str
    ) -> bool | str | None:
        """Whether it is shown; or the kind of a folder to look into; or None for another tree."""
        if path in self._rules.roots:
            return None
        if path in self._rules.opened:
            return True
        if path in self._rules.closed or name == ".git" or entry.inode in self._secret_inodes:
            return False
        if name == ".lake" and entry.is_folder and kind == "source":
            return "lake"
        if not entry.is_folder and name.endswith(".lean"):
            return True
        if name[0] == "." or kind == "hidden":
            search = entry.is_folder and kind != "lake" and not self._fetched
            return "hidden" if search and self._enters(path, None) else False
        if kind == "lake":
            return name != "packages"
        if self._fetched or kind == "build" or (not entry.is_folder and _builds_need(path, name)):
            return True
        if not entry.is_folder:
            return not self._is_ignored(path, repository)
        if holds_build(Path(path)):
            return "build"
        return "source" if self._enters(path, repository) else False

    def _enters(self, folder: str, repository: str | None) -> bool:
        """Passes over a hidden folder (no `repository`), or a large ignored one, without Lean."""
        if folder not in self._entered and folder not in self._passed_over:
            self._watch(folder)
            found = _holds_lean(folder)
            if found or (repository and (found is False or folder in self._unignored(repository))):
                self._entered.add(folder)
            else:
                self._passed_over.add(folder)
        return folder in self._entered

    def _is_ignored(self, file: str, repository: str) -> bool:
        if file not in self._ignored:
            self._ignored[file] = file not in self._unignored(repository)
        return self._ignored[file]

    def _unignored(self, repository: str) -> frozenset[str]:
        while repository not in self._answers:
            began = time.time_ns() - TICK_NS
            self._asked = self._asked if self._answers else began
            answer = self._answers[repository] = unignored(Path(repository), self._rules.cache_dir)
            for file in {*map(str, answer.rules)} - self._ignore_files.keys():
                if self._depend_on(file) > began:  # It may have changed before it was watched.
                    self._answers.pop(repository, None)
        return self._answers[repository].paths

    def _depend_on(self, file: str) -> int:
        """Watches a file that decides what is ignored, and gives the time of its last change."""
        self._changes.add(file)
        found = self._ignore_files[file] = signature(file)
        return found[0] if found else 0

    def _watch(self, folder: str) -> None:
        self._changes.add(folder)
        self._inodes[folder] = inode_of(folder)

    def _list(self, folder: str) -> dict[str, _Entry]:
        if folder not in self._listings:
            self._watch(folder)
            listing = self._listings[folder] = {}
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    with suppress(OSError):
                        status = entry.stat(follow_symlinks=False)
                        if status.st_ctime_ns > self._asked:  # Git's answers may not know it.
                            self._answers.clear()
                        if not S_ISLNK(status.st_mode):
                            is_folder = S_ISDIR(status.st_mode)
                            aliases = status.st_nlink > 1 and not is_folder
                            listing[entry.name] = _Entry(status.st_ino, is_folder, aliases)
            found = (listing.get(".git"), listing.get(".gitignore"))
            if self._git_entries.setdefault(folder, found) != found:
                self._git_entries[folder] = found
                self._forget_git()
        return self._listings[folder]

    def _files(self, path: str, inode: int) -> Iterator[tuple[str, int]]:
        if path in self._parts:
            for pair in self._parts[path].shown.items():
                yield from self._files(*pair)
        else:
            yield path, inode

    def _walk(self, path: str) -> Iterator[str]:
        yield path
        for folder, inner, files in os.walk(path):
            inner[:] = [name for name in inner if f"{folder}/{name}" not in self._rules.roots]
            yield from (f"{folder}/{name}" for name in files if not name.endswith(".lean"))


def inode_of(path: str | Path) -> int:
    """0 if it is missing."""
    try:
        return os.lstat(path).st_ino
    except OSError:
        return 0


def holds_build(folder: Path) -> bool:
    """Whether it is a package's `buildDir`. No tool can write the files that show this."""
    if not (os.path.isdir(folder / "ir") and os.path.isfile(folder.parent / MANIFEST)):  # noqa: PTH112, PTH113
        return False
    names = (name for _, _, files in os.walk(folder / "ir") for name in files)
    return any(name.endswith((".setup.json", ".c.hash")) for name in names)


def _builds_need(path: str, name: str) -> bool:
    """Lake's files, what it notes beside an input, and the certificates of `bv_check`."""
    if name.endswith((".hash", ".trace")):
        return os.path.lexists(path.rpartition(".")[0])
    return name in LAKE_FILES or name.endswith(".lrat")


def _holds_lean(folder: str) -> bool | None:
    """None if it is too large to search."""
    names = (name for _, inner, files in os.walk(folder) for name in (*files, *inner))
    for number, name in enumerate(names):
        if name.endswith(".lean"):
            return True
        if number > _SEARCHED_ENTRIES:
            return None
    return False
