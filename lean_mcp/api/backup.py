"""Keeps a text that is about to be replaced, in a file beside its own."""

import itertools
from pathlib import Path

from lean_mcp.api.workspace import Workspace


def keep_beside(ws: Workspace, file: Path, text: str) -> Path:
    """The first `FILE.N.bak` that holds this text, or else is free for it."""
    copies = (file.with_name(f"{file.name}.{n}.bak") for n in itertools.count(1))
    kept = next(copy for copy in copies if not copy.exists() or copy.read_bytes() == text.encode())
    if not kept.exists():
        ws.write(kept, text)
    return kept
