"""Asks git which files of a folder are not ignored. The folder need not be in a repository."""

import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lean_mcp.system.git import git, naming, work_tree_of
from lean_mcp.system.process_folders import ProcessFolder


@dataclass(frozen=True)
class Unignored:
    paths: frozenset[str] = frozenset()
    """Files that git tracks or would add, and the folders that hold them."""
    rules: tuple[Path, ...] = ()
    """The files that decide this, apart from each `.gitignore` in or below the folder."""


def unignored(folder: Path, cache_dir: Path) -> Unignored:
    """If git cannot tell, every file counts as ignored."""
    top = work_tree_of(folder)
    with suppress(OSError, subprocess.SubprocessError):
        found = _ask(folder, top, top / ".git") if top else Unignored()
        # A repository that ignores the whole folder, as one of dotfiles does, says nothing on it.
        if found.paths or top == folder:
            return found
        empty = ProcessFolder(cache_dir)
        try:
            _git(empty.scratch, "init", "--quiet", "--bare", "--template=")
            alone = _ask(folder, folder, empty.scratch)
        finally:
            empty.remove()
        return Unignored(alone.paths, (*found.rules, alone.rules[0], folder / ".git"))
    return Unignored(rules=((top or folder) / ".git",))


def _ask(folder: Path, top: Path, repository: Path) -> Unignored:
    where = naming(top, repository)
    listed = _git(folder, *where, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    paths: set[str] = set()
    for name in listed.split("\0"):
        name = name.removesuffix("/")  # A repository inside this one.
        while name and (path := f"{folder}/{name}") not in paths:
            paths.add(path)
            name = name.rpartition("/")[0]
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", "ignore")
    users = _git(folder, *where, "config", "--path", f"--default={usual}", "core.excludesFile")
    own = ("--git-path", "index", "--git-path", "info/exclude", "--git-path", "config")
    places = users + _git(folder, *where, "rev-parse", *own)
    above = (up / ".gitignore" for up in folder.parents if up.is_relative_to(top))
    return Unignored(frozenset(paths), (*(folder / line for line in places.splitlines()), *above))


def _git(folder: Path, *args: str) -> str:
    return os.fsdecode(git(folder, *args))
