"""Finds a Lake that the user has started in a project."""

from contextlib import suppress
from pathlib import Path

import psutil

_CHANGING = {"build", "update", "cache"}


def user_is_building(root: Path) -> bool:
    """Whether somebody's Lake is building, updating or unpacking a cache in this folder."""
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            builds = process.info["name"] == "lake" and not _CHANGING.isdisjoint(process.cmdline())
            if builds and Path(process.cwd()) == root:
                return True
    return False
