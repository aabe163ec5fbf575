"""Finds a Lake that the user has started in a project."""

from contextlib import suppress
from pathlib import Path

import psutil

_CHANGING = {"build", "update", "cache", "setup-file"}


def user_is_building(root: Path) -> bool:
    """Whether the user's or an editor's Lake is building, updating or unpacking a cache here."""
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            words = process.cmdline() if process.info["name"] == "lake" else []
            # Any lean-mcp names the packages, and holds a lock while it builds.
            ours = any(word.startswith("--packages=") for word in words)
            if not (ours or _CHANGING.isdisjoint(words)) and Path(process.cwd()) == root:
                return True
    return False
