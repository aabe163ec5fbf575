"""Where a project's background process listens.

A socket's name is `PROJECT-VARIANT.sock`. The variant covers all that could change an answer: the
settings, which Lean the environment leads to, and this program's own code.
"""

import hashlib
import os
import socket
import stat
import sys
from contextlib import suppress
from pathlib import Path

from lean_mcp.errors import LeanMcpError
from lean_mcp.settings import Settings
from lean_mcp.system import posix

_PROGRAMS = ("lean", "elan", "bwrap", "git")
_VARIABLES = (
    "ELAN_HOME",
    "ELAN_TOOLCHAIN",
    "LD_LIBRARY_PATH",
    "LEAN_CC",
    "LEAN_NUM_THREADS",
    "SDKROOT",
)
_NO_EFFECT_ON_ANSWERS = {
    "project",
    "idle_exit",
    "max_rate",
    "token",
    "tokens",
    "allowed_hosts",
    "allowed_origins",
}
_LONGEST_PATH = 100


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]


def _code_version() -> list[tuple[str, int, int]]:
    files = []
    for package in ("lean_mcp", "safeverify"):
        for folder, inner, names in os.walk(Path(__file__).parents[3] / package):
            inner[:] = [name for name in inner if name[0] not in "._"]
            for name in names:
                with suppress(OSError):
                    status = os.stat(file := f"{folder}/{name}")  # noqa: PTH116 (faster)
                    files.append((file, status.st_mtime_ns, status.st_size))
    return sorted(files)


def _environment() -> object:
    # Not all of PATH: an agent, its hooks and a shell seldom have the same one.
    places = (f"{folder}/{name}" for name in _PROGRAMS for folder in os.get_exec_path())
    programs = dict.fromkeys(os.path.realpath(p) for p in places if os.access(p, os.X_OK))
    return sys.prefix, list(programs), [os.environ.get(name) for name in _VARIABLES]


def _folder(settings: Settings) -> Path:
    user = posix.user_id()
    folder = settings.socket_dir or Path(f"/tmp/lean-mcp-{user}")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.lstat()
    except OSError as error:
        raise LeanMcpError(f"Cannot use {folder} (the socket_dir setting): {error}") from error
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != user or status.st_mode & 0o077:
        raise LeanMcpError(
            f"{folder} must be a folder that only you can open. Fix it, or set socket_dir."
        )
    return folder


def shared(settings: Settings, root: Path) -> Path:
    values = settings.model_dump(exclude=_NO_EFFECT_ON_ANSWERS)
    return _named(settings, root, _digest((values, _environment(), _code_version())))


def private(settings: Settings, root: Path) -> Path:
    """One that only this process uses."""
    return _named(settings, root, f"own{os.getpid()}")


def _named(settings: Settings, root: Path, variant: str) -> Path:
    path = _folder(settings) / f"{_digest(root)}-{variant}.sock"
    if len(os.fsencode(path)) > _LONGEST_PATH:
        raise LeanMcpError(f"{path.parent} is too long a path for a socket. Set socket_dir.")
    return path


def handles(path: Path) -> Path:
    """Where all processes count their state handles: one session may use several projects."""
    return path.with_name("handles")


def all_of(settings: Settings, root: Path) -> list[Path]:
    return sorted(_folder(settings).glob(f"{_digest(root)}-*.sock"))


def connect(path: Path) -> socket.socket | None:
    """None if nobody listens there."""
    client = posix.local_socket()
    try:
        client.connect(str(path))
    except (FileNotFoundError, ConnectionRefusedError):
        client.close()
        return None
    return client


def listen(path: Path) -> socket.socket:
    """Takes over a name on which nobody listens. Lock its folder before finding that out."""
    path.unlink(missing_ok=True)
    listener = posix.local_socket()
    listener.bind(str(path))
    path.chmod(0o600)
    listener.listen(socket.SOMAXCONN)
    return listener
