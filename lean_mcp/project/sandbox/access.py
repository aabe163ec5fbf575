"""What a confined program may reach, and what every kind of sandbox offers."""

import subprocess
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

# What any program needs in order to run. Not all of /usr and /etc: people keep secrets in both.
_SYSTEM = """
    /bin /sbin /lib /lib32 /lib64 /nix/store /gnu/store
    /usr/bin /usr/sbin /usr/lib /usr/lib32 /usr/lib64 /usr/libexec /usr/include /usr/share
    /usr/local/bin /usr/local/lib /usr/local/libexec /usr/local/include
    /etc/alternatives /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/localtime
    /sys/devices/system/cpu /dev/zero /dev/random /dev/urandom
"""


@dataclass(frozen=True)
class Access:
    """Files, or folders with all that is in them. Paths that do not exist are skipped."""

    read: tuple[Path, ...] = tuple(map(Path, _SYSTEM.split()))  # And execute.
    write: tuple[Path, ...] = (Path("/dev/null"),)  # And read.
    builds: bool = False  # A build has to set the modes and times of its outputs.

    def plus(self, *, read: Iterable[Path] = (), write: Iterable[Path] = ()) -> "Access":
        return replace(self, read=(*self.read, *read), write=(*self.write, *write))


class Start(Protocol):
    """Starts a command, which also inherits `keep`, and runs `before_exec` in the new process."""

    def __call__(
        self,
        command: Sequence[str],
        keep: Sequence[int] = (),
        before_exec: Callable[[], None] | None = None,
    ) -> subprocess.Popen[bytes]: ...


class Sandbox(Protocol):
    name: str

    def works(self) -> bool: ...

    def start(
        self, command: Sequence[str], access: Access, start: Start
    ) -> subprocess.Popen[bytes]:
        """Call `start` in such a way that `command`, and all that it starts, is confined."""


def succeeds(command: Sequence[str]) -> bool:
    """Whether a trial of a sandbox program goes well."""
    try:
        trial = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return trial.returncode == 0
