"""Keeps a text that is about to be replaced, in a file beside its own."""

import itertools
from collections.abc import Callable
from pathlib import Path

from lean_mcp.api.workspace import Workspace


def backup_path(file: Path, is_same: Callable[[Path], bool]) -> Path:
    """The first `FILE.N.bak` that is free, or that already holds what is to be kept."""
    copies = (file.with_name(f"{file.name}.{n}.bak") for n in itertools.count(1))
    return next(copy for copy in copies if not copy.exists() or is_same(copy))


def keep_beside(ws: Workspace, file: Path, text: str) -> Path:
    """Writes the text to a backup of the file, unless one holds it, and gives its path."""
    kept = backup_path(file, lambda copy: copy.read_bytes() == text.encode())
    if not kept.exists():
        ws.write(kept, text)
    return kept
