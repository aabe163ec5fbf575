"""Notices changes to a project's own files, so that work can start early.

No answer depends on this: each call checks for itself what it rests on.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import aclosing, suppress
from itertools import islice
from pathlib import Path

import anyio

from lean_mcp.project.manifest import LAKEFILES, MANIFEST

_CONFIGURATION = {*LAKEFILES, MANIFEST, "lean-toolchain"}
_MAX_FOLDERS = 2000


def _folders(root: Path) -> Iterator[str]:
    """Not the hidden ones: `.lake` alone can hold more than the system lets us watch."""
    for folder, inner, _ in os.walk(root):
        inner[:] = [name for name in inner if name[0] != "." and name != "node_modules"]
        yield folder


def _matters(_: object, path: str) -> bool:
    file = Path(path)
    if file.name.startswith("."):
        return False
    return file.suffix == ".lean" or file.name in _CONFIGURATION or os.path.isdir(path)  # noqa: PTH112


async def watch(root: Path, changed: Callable[[], None]) -> None:
    """Calls `changed` after each burst of changes. Where watching fails, it does nothing."""
    # Cancellation alone would wait seconds for the watching thread.
    stop = threading.Event()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_watch, root, changed, stop)
        try:
            await anyio.sleep_forever()
        finally:
            stop.set()


async def _watch(root: Path, changed: Callable[[], None], stop: threading.Event) -> None:
    from watchfiles import awatch

    def find() -> list[str]:
        return list(islice(_folders(root), _MAX_FOLDERS))

    try:
        while folders := await anyio.to_thread.run_sync(find):
            bursts = awatch(
                *folders,
                watch_filter=_matters,
                stop_event=stop,
                recursive=False,
                ignore_permission_denied=True,
            )
            with suppress(FileNotFoundError):
                async with aclosing(bursts):
                    async for burst in bursts:
                        changed()
                        if any(os.path.isdir(path) for _, path in burst):  # noqa: PTH112
                            break
    except* (OSError, RuntimeError):
        pass
