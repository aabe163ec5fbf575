"""bubblewrap with our seccomp filter, for a Linux without Landlock."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence

from lean_mcp.project.sandbox import seccomp
from lean_mcp.project.sandbox.access import Access, Start, succeeds

_APART = ("--unshare-all", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev")


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self) -> None:
        self._program = shutil.which("bwrap") or "/usr/bin/bwrap"

    def works(self) -> bool:
        trial = [self._program, "--ro-bind", "/", "/", *_APART, "/bin/sh", "-c", ":"]
        return seccomp.supported() and succeeds(trial)

    def start(
        self, command: Sequence[str], access: Access, start: Start
    ) -> subprocess.Popen[bytes]:
        mounts = []
        for option, paths in (("--ro-bind-try", access.read), ("--bind-try", access.write)):
            for path in paths:
                if not path.is_relative_to("/dev"):
                    mounts += [option, str(path), str(path)]
        with tempfile.TemporaryFile() as code:
            code.write(seccomp.program(builds=access.builds))
            code.seek(0)
            last = ["--remount-ro", "/", "--seccomp", str(code.fileno()), "--"]
            return start([self._program, *_APART, *mounts, *last, *command], keep=[code.fileno()])
