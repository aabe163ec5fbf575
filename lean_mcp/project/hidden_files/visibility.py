"""Which files of a project and its dependencies the tools and Lean may read, at this moment."""

import os
from collections.abc import Iterable
from pathlib import Path

from lean_mcp.project.hidden_files.tree import LAKE_FILES, Rules, Tree
from lean_mcp.project.manifest import Package
from lean_mcp.project.root import holds_home
from lean_mcp.settings import Settings
from lean_mcp.system.folder_changes import FolderChanges

SAVED_OFTEN = (".lean", ".md")
"""Lean code rarely reads these as data, so a worker is not replaced for one until it needs it."""
_LOGS = (".log", ".jsonl", ".out", ".sqlite", "-wal", "-shm")
_DATA = ("problems", "scratch", "sessions", "tenants", "undo")


class Visibility:
    def __init__(self, root: Path, settings: Settings) -> None:
        self._root = root
        self._opened = settings.sandbox_read
        self._closed = [settings.data_dir, settings.cache_dir]
        if settings.data_dir == root:
            self._closed = [settings.cache_dir, *(root / name for name in _DATA)]
        self._changes = FolderChanges()
        self.trees: dict[str, Tree] = {}
        self._rules = Rules(
            self.trees, {*map(str, self._opened)}, {*map(str, self._closed)}, settings.cache_dir
        )
        self._version = 0
        self.inputs: set[str] = set()
        """Sources and notes that Lean code has been seen to read as data."""

    def version(self) -> int:
        """A number that changes whenever a view may have."""
        if changed := self._changes.take():
            self._version += sum(tree.notice(changed) for tree in self.trees.values())
        return self._version

    def parts(self, packages: Iterable[Package]) -> tuple[list[Tree], list[Path]]:
        """The project and these packages: the trees, and what is readable as a whole."""
        folders = {self._root: False} | {(p.checkout or p.folder): p.fetched for p in packages}
        trees, whole = [], []
        for folder, fetched in folders.items():
            for part in _without_home(folder.resolve()):
                if part in self._opened or part.name == ".lake" or not part.is_dir():
                    whole.append(part)
                else:
                    trees.append(self._tree(str(part), fetched))
        return trees, whole

    def _tree(self, root: str, fetched: bool) -> Tree:
        if root not in self.trees:
            for outer in self.trees.values():
                if root.startswith(f"{outer.root}/"):
                    outer.forget()
            self.trees[root] = Tree(root, self._rules, self._changes, fetched=fetched)
            self._version += 1
        return self.trees[root]

    def is_secret(self, path: Path) -> bool:
        """For a path without links. One that does not exist is judged by its name."""
        places = [str(place) for place in (path, *path.parents)]
        depth = next((i for i, place in enumerate(places) if place in self.trees), None)
        if depth is None:
            if not path.is_relative_to(self._root) or self._root in self._opened:
                return False
            below = places[: places.index(str(self._root))]
        else:
            below = places[:depth]
        if any(place in self._rules.opened for place in below):
            return False
        if any(place in self._rules.closed or place.endswith("/.git") for place in below):
            return True
        if depth is None:  # The home folder.
            return path.suffix != ".lean" and path.name not in LAKE_FILES
        self.version()
        view = self.trees[places[depth]].view()
        if path.suffix == ".lean":
            return places[0] in view.hidden
        if any(place in view.shown for place in below) or os.path.isdir(path):  # noqa: PTH112
            return False
        return os.path.lexists(path) or any(Path(place).name[0] == "." for place in below)

    def data_files(self) -> list[str]:
        """The project's readable files, other than Lean sources, notes, logs and builds."""
        self.version()
        tree = self.trees.get(str(self._root))
        shown = tree.view(singly=True).shown if tree else ()
        files = (path for path in shown if not path.endswith((*SAVED_OFTEN, *_LOGS)))
        return list(filter(os.path.isfile, files))

    def holds_secrets(self, folder: Path) -> bool:
        """Whether a secret is in this subfolder of the project, or the folder is in one."""
        if folder == self._root or not folder.exists():
            return False
        if str(self._root) not in self.trees:
            return self._root not in self._opened
        self.version()
        hidden = map(Path, self.trees[str(self._root)].view().hidden)
        return any(path.is_relative_to(folder) or folder.is_relative_to(path) for path in hidden)


def _without_home(folder: Path) -> list[Path]:
    """The folder; or, if the home folder is in it, only the parts that are clearly Lean's."""
    if not holds_home(folder):
        return [folder]
    files = [*folder.glob("*.lean"), *(folder / name for name in LAKE_FILES)]
    libraries = [file.with_suffix("") for file in files if file.suffix == ".lean"]
    # An agent can write `.ssh.lean`.
    parts = (
        *files,
        *(library for library in libraries if library.name[0] != "."),
        folder / ".lake",
    )
    return [part for part in parts if not (part.is_symlink() or holds_home(part))]
