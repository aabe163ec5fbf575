"""Saves the files that `bv_decide?` writes, which its suggested `bv_check` reads."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from lean_mcp.errors import LeanMcpError
from lean_mcp.system import posix
from lean_mcp.system.files import atomic_write


def save_certificates(scratch: Path, source: Path) -> None:
    """Moves them from a worker's temporary folder to the folder of the source file.

    Lean code controls the first folder, so no link in it is followed.
    """
    try:
        folder = posix.open_no_link(scratch / "certificates")
    except OSError:
        return
    try:
        for name in os.listdir(folder):  # noqa: PTH208 (a descriptor)
            if name.startswith(f"{source.name}-") and name.endswith(".lrat"):
                _move(folder, name, source.parent)
    except OSError as error:
        raise LeanMcpError(f"Cannot save the certificate of bv_decide?: {error}") from error
    finally:
        os.close(folder)


def _move(folder: int, name: str, destination: Path) -> None:
    try:
        found = posix.open_no_link(name, folder)
        with os.fdopen(found, "rb") as certificate, atomic_write(destination / name) as copy:
            shutil.copyfileobj(certificate, copy)
    finally:
        with suppress(OSError):
            os.unlink(name, dir_fd=folder)
