"""Every POSIX-only call outside the sandbox is here. `mypy --platform win32` finds any other.

This module loads on Windows too, so that `require` can explain. It imports nothing heavy, since
every agent and every hook pays for it.

Each program that we start leads a process group. A guardian shell holds the list of those groups
and kills them when its pipe from us closes, which happens however this process ends.
"""

# mypy: disable-error-code="attr-defined"

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import IO

from lean_mcp.errors import LeanMcpError

_GUARDIAN = """
trap '' HUP INT TERM
while read -r line; do live=$line; done
for group in $live; do kill -s KILL -- "-$group"; done
"""

_NICEST = 19


def require() -> None:
    if sys.platform == "win32":
        raise LeanMcpError(
            "lean-mcp does not run on Windows itself, where it has no sandbox for Lean. Install it "
            "and your project in WSL 2 (`wsl --install`), or use a server on another machine."
        )


class Guardian:
    def __init__(self) -> None:
        self._groups: set[int] = set()
        self._shell: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def add(self, group: int) -> None:
        with self._lock:
            self._groups.add(group)
            self._tell()

    def remove(self, group: int) -> None:
        with self._lock:
            self._groups.discard(group)
            self._tell()

    def _tell(self) -> None:
        if self._shell is None or self._shell.poll() is not None:
            self._shell = start_group(
                ["/bin/sh", "-c", _GUARDIAN], Path("/"), {}, stdin=subprocess.PIPE
            )
        assert self._shell.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # The next change starts a new shell.
            self._shell.stdin.write(" ".join(map(str, self._groups)).encode() + b"\n")


def start_group(
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    *,
    stdin: int | IO[bytes] = subprocess.DEVNULL,
    stdout: int | IO[bytes] = subprocess.DEVNULL,
    stderr: int | IO[bytes] = subprocess.DEVNULL,
    keep: Sequence[int] = (),
    before_exec: Callable[[], None] | None = None,
) -> subprocess.Popen[bytes]:
    """Start a program with no terminal, as the leader of a new group whose id is its pid."""
    return subprocess.Popen(
        command,
        bufsize=0,
        cwd=cwd,
        env=env,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        pass_fds=keep,
        preexec_fn=before_exec,
        start_new_session=True,
    )


def detach() -> None:
    """Goes on as a copy that has no parent, while this process exits."""
    if os.fork():
        os._exit(0)
    os.setsid()


def kill_group(group: int) -> None:
    # macOS answers EPERM for a group of zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def lower_group_priority(group: int) -> None:
    """Gives a process group only the CPU time that others leave."""
    with contextlib.suppress(OSError):
        os.setpriority(os.PRIO_PGRP, group, _NICEST)
        # Linux may share time between sessions first, whatever their processes' priority.
        Path(f"/proc/{group}/autogroup").write_text(str(_NICEST))


def members(groups: Collection[int]) -> list[tuple[int, int]]:
    """(group, pid) for every process in one of these groups."""
    import psutil

    found = []
    for pid in psutil.pids():
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if (group := os.getpgid(pid)) in groups:
                found.append((group, pid))
    return found


def private_memory(pid: int) -> int:
    """Resident bytes that no file backs, so mapped .olean files are left out. 0 once it is gone."""
    import psutil

    try:
        process = psutil.Process(pid)
        info = process.memory_info()
        if psutil.LINUX:
            return int(info.rss - info.shared)
        return int(process.memory_full_info().uss)
    except psutil.Error:
        return 0


def cpu_seconds(pid: int) -> float:
    """Without that of children that have ended. 0 once it is gone."""
    import psutil

    try:
        process = psutil.Process(pid)
        # Bubblewrap runs the program as its child.
        wrapped = process.children(recursive=True) if process.name() == "bwrap" else []
        return float(sum(sum(member.cpu_times()[:2]) for member in (process, *wrapped)))
    except psutil.Error:
        return 0.0


def lower_priority(pid: int, niceness: int) -> None:
    import psutil

    # On Linux each thread has its own priority, and new threads take their parent's.
    with contextlib.suppress(psutil.Error, OSError):
        threads = psutil.Process(pid).threads() if psutil.LINUX else []
        for number in (pid, *(thread.id for thread in threads)):
            os.setpriority(os.PRIO_PROCESS, number, niceness)


def is_kill(code: int | None) -> bool:
    return code in (-signal.SIGKILL, -signal.SIGTERM)


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    return f"was ended by signal {-code} ({signal.strsignal(-code)})"


def user_id() -> int:
    uid: int = os.getuid()
    return uid


def local_socket() -> socket.socket:
    """One whose address is a path."""
    return socket.socket(socket.AF_UNIX)


def lock(fd: int) -> None:
    """Waits for the only hold on an open file or folder. Closing it gives that up."""
    import fcntl

    fcntl.flock(fd, fcntl.LOCK_EX)


def open_no_link(path: str | Path, folder: int | None = None) -> int:
    """Opens a file or folder to read. It refuses a symbolic link, and does not wait on a pipe."""
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)


def inherited_path(fd: int) -> str:
    """The path by which a child opens a descriptor that it inherited."""
    return f"/dev/fd/{fd}"


def never_block(fd: int) -> None:
    os.set_blocking(fd, False)


async def read(fd: int) -> bytes:
    """The next bytes from a pipe; empty at its end. Cancellation loses nothing."""
    import anyio

    await anyio.wait_readable(fd)
    return os.read(fd, 1 << 16)


async def write(fd: int, data: bytes) -> None:
    """Write all of `data` to a non-blocking pipe."""
    import anyio

    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(fd, rest) :]
        except BlockingIOError:
            await anyio.wait_writable(fd)
