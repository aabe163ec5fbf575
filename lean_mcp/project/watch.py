"""Notices changes to a project's own files, so that work can start early.

No answer depends on this: each call checks for itself what it rests on.
"""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import anyio
import psutil

from lean_mcp.project.manifest import LAKEFILES, MANIFEST

_CONFIGURATION = {*LAKEFILES, MANIFEST, "lean-toolchain"}
_MAX_FOLDERS = 2000
_LONGEST_BURST_MS = 5000


def _folders(root: Path) -> Iterator[str]:
    """Not the hidden ones: `.lake` alone can hold more than the system lets us watch."""
    for folder, inner, _ in os.walk(root):
        inner[:] = [name for name in inner if name[0] != "." and name != "node_modules"]
        yield folder


def _matters(_: object, path: str) -> bool:
    file = Path(path)
    if file.name.startswith("."):
        return False
    return file.suffix == ".lean" or file.name in _CONFIGURATION or file.is_dir()


async def changes(root: Path) -> AsyncIterator[None]:
    """Yields after each burst of changes. Raises `OSError` if the system cannot watch."""
    from watchfiles import awatch

    while folders := await anyio.to_thread.run_sync(
        lambda: list(islice(_folders(root), _MAX_FOLDERS))
    ):
        with suppress(FileNotFoundError):
            async for burst in awatch(
                *folders,
                watch_filter=_matters,
                recursive=False,
                debounce=_LONGEST_BURST_MS,
                ignore_permission_denied=True,
            ):
                yield
                if any(os.path.isdir(path) for _, path in burst):  # noqa: PTH112
                    break


def user_is_building(root: Path) -> bool:
    """Whether a `lake build` is running in this folder."""
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            builds = process.info["name"] == "lake" and "build" in process.cmdline()
            if builds and Path(process.cwd()) == root:
                return True
    return False
