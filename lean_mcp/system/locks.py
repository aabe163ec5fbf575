"""Locks between processes. The system frees one if its holder dies."""

import hashlib
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

from lean_mcp.system import posix


def lock_for(cache_dir: Path, package: Path) -> Path:
    """The lock of whoever builds in a package's folder."""
    return cache_dir / "locks" / hashlib.sha256(os.fsencode(package)).hexdigest()[:20]


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """For a moment's work: waiting for it blocks the thread."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            posix.lock(descriptor)
        yield
    finally:
        os.close(descriptor)


@asynccontextmanager
async def locked(path: Path, on_wait: Callable[[], None]) -> AsyncIterator[None]:
    """Hold the lock at `path`, waiting without blocking the event loop."""
    import anyio
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path, thread_local=False)
    waited = False
    while True:
        try:
            lock.acquire(blocking=False)
            break
        except Timeout:
            if not waited:
                on_wait()
            waited = True
            await anyio.sleep(0.05)
    try:
        yield
    finally:
        lock.release()
