"""macOS's `sandbox-exec`. It has not been run on a Mac."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from lean_mcp.system.sandbox.interface import Access, StartCommand, succeeds

_PROFILE = """(version 1)
(deny default)
(import "system.sb")
(deny network*)
(allow process-fork process-exec sysctl-read file-read-metadata)
(allow signal (target same-sandbox))
(allow file-read* file-write-data (subpath "/dev/fd"))
"""
# Of the rules that match, the last one counts.
_RULES = {
    "hide": "deny file-read-data file-read-xattr file-map-executable file-write* process-exec",
    "read": "allow file-read* file-read-data file-map-executable process-exec",
    "write": "allow file-read* file-read-data file-map-executable file-write* process-exec",
}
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
    profile, parameters = _PROFILE, []
    for number, (kind, path) in enumerate(access.plus(read=map(Path, _SYSTEM)).layers()):
        profile += f'({_RULES[kind]} (subpath (param "P{number}")))\n'
        parameters += ["-D", f"P{number}={path.resolve()}"]
    return ["/usr/bin/sandbox-exec", "-p", profile, *parameters, *command]


class Seatbelt:
    name = "seatbelt"
    hides = True

    def works(self) -> bool:
        return succeeds(_wrap(["/usr/bin/true"], Access()))

    def start(
        self, command: Sequence[str], access: Access, start: StartCommand
    ) -> subprocess.Popen[bytes]:
        return start(_wrap(command, access))
