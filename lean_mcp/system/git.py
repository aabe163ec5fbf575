"""Runs git commands that only read a repository."""

import os
import subprocess
from pathlib import Path

# A git hook that starts us sets these for its own repository.
_NOT_OURS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


def work_tree_of(folder: Path) -> Path | None:
    """The nearest folder, at or above this one, that has a repository."""
    return next((up for up in (folder, *folder.parents) if os.path.lexists(up / ".git")), None)


def naming(top: Path, repository: Path) -> tuple[str, ...]:
    """Named outright, a repository may have another owner. Of the programs that its configuration
    can name, commands that list and print would run only the monitor."""
    return f"--git-dir={repository}", f"--work-tree={top}", "-c", "core.fsmonitor=false"


def git(folder: Path, *args: str, stdin: bytes = b"") -> bytes:
    """Raises `OSError` or `subprocess.SubprocessError`."""
    env = {name: value for name, value in os.environ.items() if name not in _NOT_OURS}
    return subprocess.run(
        ["git", *args],
        cwd=folder,
        env=env,
        input=stdin,
        capture_output=True,
        timeout=60,
        check=True,
    ).stdout
