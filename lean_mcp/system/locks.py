"""Locks between processes. The system frees one if its holder dies."""

import hashlib
import os
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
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


@contextmanager
def locked_folders(folders: Iterable[Path]) -> Iterator[None]:
    """Each once, whatever its names, and in an order that all processes share."""
    found = ((folder.stat(), folder) for folder in folders)
    distinct = {(status.st_dev, status.st_ino): folder for status, folder in found}
    with ExitStack() as stack:
        for _, folder in sorted(distinct.items()):
            stack.enter_context(locked_folder(folder))
        yield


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
