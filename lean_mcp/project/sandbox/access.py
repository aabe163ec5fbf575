"""What a confined program may reach, and what every kind of sandbox offers."""

import subprocess
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

Start = Callable[[Sequence[str]], subprocess.Popen[bytes]]


@dataclass(frozen=True)
class Access:
    """Files, or folders with all that is in them. Paths that do not exist are skipped."""

    read: tuple[Path, ...] = ()  # And execute.
    write: tuple[Path, ...] = ()  # And read.
    builds: bool = False  # A build has to set the modes and times of its outputs.

    def plus(self, *, read: Iterable[Path] = (), write: Iterable[Path] = ()) -> "Access":
        return replace(self, read=(*self.read, *read), write=(*self.write, *write))


class Sandbox(Protocol):
    name: str

    def start(
        self, command: Sequence[str], access: Access, start: Start
    ) -> subprocess.Popen[bytes]:
        """Call `start` in such a way that `command`, and all that it starts, is confined."""
