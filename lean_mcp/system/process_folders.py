"""One folder for each running process: a record that identifies it, and its temporary files.

`lean-mcp stop` ends only a process whose pid and start time both match a record, so a pid that
the system has reused is never signalled.
"""

import contextlib
import json
import os
import platform
import shutil
import tempfile
from collections.abc import Container, Iterator
from pathlib import Path

import psutil

from lean_mcp.system import posix
from lean_mcp.system.files import write_atomically


def _start_time(pid: int) -> float | None:
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # Linux counts from boot, and its idea of when that was moves with the clock.
        return round(process.create_time() - (psutil.boot_time() if psutil.LINUX else 0), 2)
    except psutil.Error:
        return None


def _folders(cache_dir: Path) -> Path:
    # Machines and containers may share a cache, but not their pids.
    return cache_dir / "run" / (platform.node() or "local")


class ProcessFolder:
    def __init__(self, cache_dir: Path) -> None:
        parent = _folders(cache_dir)
        parent.mkdir(parents=True, exist_ok=True)
        self._path = Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=parent))
        self.scratch = self._path / "tmp"
        self.scratch.mkdir()

    def record(self, pid: int, project: Path) -> None:
        entry = {"pid": pid, "started": _start_time(pid), "project": str(project)}
        with contextlib.suppress(OSError):  # On a full disk it still runs, unknown to `stop`.
            write_atomically(self._path / "process.json", json.dumps(entry).encode(), cache=True)

    def remove(self) -> None:
        shutil.rmtree(self._path, ignore_errors=True)


def running(cache_dir: Path, project: Path) -> Iterator[int]:
    """The pids of the live processes that any lean-mcp started for this project."""
    for file in _folders(cache_dir).glob("*/process.json"):
        try:
            entry = json.loads(file.read_bytes())
            pid, started, owner = entry["pid"], entry["started"], entry["project"]
        except (OSError, ValueError, KeyError):
            continue
        if owner == str(project) and started is not None and _start_time(pid) == started:
            yield pid


def stop(cache_dir: Path, project: Path, among: Container[int] | None = None) -> list[int]:
    """Kill this project's processes, with all that they started, and return their pids."""
    pids = [pid for pid in running(cache_dir, project) if among is None or pid in among]
    for pid in pids:
        posix.kill_group(pid)
    return pids


def sweep(cache_dir: Path) -> None:
    """Delete the folders that servers left behind when they ended."""
    for folder in _folders(cache_dir).glob("*-*"):
        owner = folder.name.partition("-")[0]
        if owner.isdecimal() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(folder, ignore_errors=True)
