"""bubblewrap with our seccomp filter, for a Linux without Landlock."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence

from lean_mcp.system.sandbox import seccomp
from lean_mcp.system.sandbox.interface import Access, StartCommand, succeeds

_APART = ("--unshare-all", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev")


class Bubblewrap:
    name = "bubblewrap"
    hides = True

    def __init__(self) -> None:
        self._program = shutil.which("bwrap") or "/usr/bin/bwrap"

    def works(self) -> bool:
        trial = [self._program, "--ro-bind", "/", "/", *_APART, "/bin/sh", "-c", ":"]
        return seccomp.supported() and succeeds(trial)

    def start(
        self, command: Sequence[str], access: Access, start: StartCommand
    ) -> subprocess.Popen[bytes]:
        mounts, covers = [], ["/"]
        for kind, path in access.layers():
            if path.is_relative_to("/dev") and not path.is_relative_to("/dev/shm"):
                continue
            if kind != "hide":
                mounts += ["--ro-bind-try" if kind == "read" else "--bind-try", *[str(path)] * 2]
            elif path.is_dir():
                mounts += ["--tmpfs", str(path)]
                covers.append(str(path))
            elif path.exists():  # No device can be opened on such a mount.
                mounts += ["--ro-bind", "/dev/null", str(path)]
        mounts += [word for folder in covers for word in ("--remount-ro", folder)]
        with tempfile.TemporaryFile() as code:
            code.write(seccomp.program(builds=access.builds))
            code.seek(0)
            last = ["--seccomp", str(code.fileno()), "--"]
            return start([self._program, *_APART, *mounts, *last, *command], keep=[code.fileno()])
