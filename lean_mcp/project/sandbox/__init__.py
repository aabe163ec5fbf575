"""Confines Lean and Lake: no network, and no files beyond those that an `Access` names."""

from lean_mcp.project.sandbox.access import Access, Sandbox

__all__ = ["Access", "Sandbox"]
