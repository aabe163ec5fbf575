"""Confines Lean and Lake: no network, and no files beyond those that an `Access` names."""

import sys

from lean_mcp.errors import LeanMcpError
from lean_mcp.system.sandbox.bubblewrap import Bubblewrap
from lean_mcp.system.sandbox.interface import Access, Sandbox, View, ViewGuard
from lean_mcp.system.sandbox.landlock import Landlock
from lean_mcp.system.sandbox.seatbelt import Seatbelt

__all__ = ["Access", "Sandbox", "View", "ViewGuard", "choose_sandbox"]


def choose_sandbox(wanted: str) -> Sandbox | None:
    """The best one that works here for `auto`, if any. One asked for by name has to work."""
    if wanted == "off":
        return None
    kinds: list[Sandbox] = [Landlock(), Bubblewrap()] if sys.platform == "linux" else [Seatbelt()]
    found = next((kind for kind in kinds if wanted in ("auto", kind.name) and kind.works()), None)
    if found is None and wanted != "auto":
        raise LeanMcpError(f"The sandbox setting asks for {wanted}, which does not work here.")
    return found
