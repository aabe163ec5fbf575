"""Installs a program from conda-forge into a folder of its own, once."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from lean_mcp.errors import LeanMcpError
from lean_mcp.system.locks import locked
from lean_mcp.system.process import run
from lean_mcp.system.supervisor import Launch

# Packages hold their own path, so a prefix cannot be filled aside and renamed. A marker ends it.
_MARKER = ".complete"


def installed(prefix: Path) -> bool:
    return (prefix / _MARKER).exists()


async def install(
    spec: str, prefix: Path, cache_dir: Path, progress: Callable[[str], None]
) -> None:
    """Make `prefix` hold `spec`, such as `lean4==4.33.0`. Safe to run twice at once or to stop."""
    if installed(prefix):
        return
    lock = prefix.with_name(prefix.name + ".lock")
    async with locked(lock, lambda: progress(f"Waiting for another lean-mcp to install {spec}")):
        if installed(prefix):
            return
        progress(f"Installing {spec} from conda-forge into {prefix}")
        installer = Path(__file__).with_name("conda_installer.py")
        command = [sys.executable, "-P", str(installer), spec, str(prefix)]
        result = await run(Launch(command, Path.cwd(), os.environ, cache_dir), on_line=progress)
        if result.code != 0:
            why = result.stderr[-1000:].strip() or f"The installer {result.fate}."
            raise LeanMcpError(f"Could not install {spec} from conda-forge.\n{why}")
        (prefix / _MARKER).touch()
