"""macOS's `sandbox-exec`. It has not been run on a Mac."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from lean_mcp.project.sandbox.access import Access, Start, succeeds

_PROFILE = """(version 1)
(deny default)
(import "system.sb")
(deny network*)
(allow process-fork process-exec sysctl-read file-read-metadata)
(allow signal (target same-sandbox))
(allow file-read* file-write-data (subpath "/dev/fd"))
"""
_SYSTEM = (
    "/System/Library",
    "/Library/Developer",
    "/Applications/Xcode.app",
    "/private/var/select",
    "/opt/homebrew/Cellar",
    "/usr/local/Cellar",
)


def _wrap(command: Sequence[str], access: Access) -> list[str]:
    """Paths go in as parameters, so nothing in one can be read as a rule."""
    grants = [("file-read* file-map-executable", p) for p in (*access.read, *map(Path, _SYSTEM))]
    grants += [("file-read* file-map-executable file-write*", p) for p in access.write]
    profile, parameters = _PROFILE, []
    for number, (operations, path) in enumerate(grants):
        profile += f'(allow {operations} (subpath (param "P{number}")))\n'
        parameters += ["-D", f"P{number}={path.resolve()}"]
    return ["/usr/bin/sandbox-exec", "-p", profile, *parameters, *command]


class Seatbelt:
    name = "seatbelt"

    def works(self) -> bool:
        return succeeds(_wrap(["/usr/bin/true"], Access()))

    def start(
        self, command: Sequence[str], access: Access, start: Start
    ) -> subprocess.Popen[bytes]:
        return start(_wrap(command, access))
