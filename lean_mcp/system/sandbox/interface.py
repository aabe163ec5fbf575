"""What a confined program may reach, and what every kind of sandbox offers."""

import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Protocol

# What any program needs in order to run. Not all of /usr and /etc: people keep secrets in both.
_SYSTEM = """
    /bin /sbin /lib /lib32 /lib64 /nix/store /gnu/store
    /usr/bin /usr/sbin /usr/lib /usr/lib32 /usr/lib64 /usr/libexec /usr/include /usr/share
    /usr/local/bin /usr/local/lib /usr/local/libexec /usr/local/include
    /etc/alternatives /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/localtime
    /sys/devices/system/cpu /dev/zero /dev/random /dev/urandom
"""


@dataclass(frozen=True, eq=False)
class View:
    """A folder that is readable in part. Each file or whole folder in it comes with its inode."""

    root: Path
    inode: int
    shown: Mapping[str, int]
    hidden: Mapping[str, int]


@dataclass(frozen=True)
class Access:
    """Files, or folders with all that is in them. Paths that do not exist are skipped.

    Below its root a view decides, even if a folder above it is readable or the root is writable.
    """

    read: tuple[Path, ...] = tuple(map(Path, _SYSTEM.split()))  # And execute.
    write: tuple[Path, ...] = (Path("/dev/null"),)  # And read.
    builds: bool = False  # A build has to set the modes and times of its outputs.
    views: tuple[View, ...] = ()
    shared: tuple[Path, ...] = ()  # Folders in `write` in which a view's hidden entries stay so.

    def plus(self, *, read: Iterable[Path] = (), write: Iterable[Path] = ()) -> "Access":
        return replace(self, read=(*self.read, *read), write=(*self.write, *write))

    def view_decides(self, folder: Path) -> bool:
        """Whether being writable does not make all of this folder readable."""
        hidden = (path for view in self.views for path in view.hidden)
        return any(view.root == folder for view in self.views) or (
            folder in self.shared and any(path.startswith(f"{folder}/") for path in hidden)
        )

    def layers(self) -> list[tuple[Literal["hide", "read", "write"], Path]]:
        """The same, for a sandbox that can hide. Each layer lies over those before it."""
        roots = [view.root for view in self.views]
        outputs = tuple(f"{path}/" for path in self.write if not self.view_decides(path))
        hidden = (p for view in self.views for p in view.hidden if not f"{p}/".startswith(outputs))
        layers: list[tuple[Literal["hide", "read", "write"], Path]] = [
            *(("hide", Path(path)) for path in hidden),
            *(("read", path) for path in (*self.read, *roots)),
            *(("write", path) for path in self.write),
        ]
        return sorted(layers, key=lambda layer: len(layer[1].parts))


class StartCommand(Protocol):
    """Starts a command, which also inherits `keep`, and runs `before_exec` in the new process."""

    def __call__(
        self,
        command: Sequence[str],
        keep: Sequence[int] = (),
        before_exec: Callable[[], None] | None = None,
    ) -> subprocess.Popen[bytes]: ...


class Sandbox(Protocol):
    name: str
    hides: bool
    """It takes a view's hidden entries away from the root. Otherwise it grants the shown ones."""

    def works(self) -> bool: ...

    def start(
        self, command: Sequence[str], access: Access, start: StartCommand
    ) -> subprocess.Popen[bytes]:
        """Call `start` in such a way that `command`, and all that it starts, is confined."""


def succeeds(command: Sequence[str]) -> bool:
    """Whether a trial of a sandbox program goes well."""
    try:
        trial = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return trial.returncode == 0


class ViewGuard(Protocol):
    """Compares what a running process can read with what it may read now.

    A sandbox is fixed when its process starts, and the files that are secret are not.
    """

    views: tuple[View, ...]

    def exposed(self) -> bool:
        """Whether it can read a secret, or could at some time."""

    def missing(self) -> list[str]:
        """What it may read and cannot."""

    def outdated(self) -> bool:
        """Whether a new process has to take over."""

    def misses_input(self, request: bytes) -> bool:
        """Whether this request names a file that it may read and cannot."""

    def missed_input(self, reply: bytes | bytearray) -> bool:
        """Whether this reply suggests that it tried to read such a file."""
