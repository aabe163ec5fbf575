"""The protocol that the worker and the fallback both implement."""

from typing import Protocol

from lean_mcp.engine.builds.follow_up import FollowUp
from lean_mcp.engine.builds.shortcuts import Shortcuts
from lean_mcp.engine.dispatcher import Dispatcher
from lean_mcp.engine.lean_process import Work
from lean_mcp.engine.operations.request import R, Request
from lean_mcp.engine.source import Opening
from lean_mcp.project.header import Header


class Backend(Protocol):
    """A way to get answers from Lean."""

    name: str
    """As in the `engine` setting."""
    dispatcher: Dispatcher
    """Keeps its processes."""
    follow_up: FollowUp | None

    async def header(self, text: str) -> Header:
        """Raises `ImportsFailed` if the header does not parse."""

    async def perform(self, request: Request[R], work: Work, opening: Opening, role: str) -> R:
        """Raises `Unfinished`, `WorkerFailure` or `Unsupported`."""

    async def shortcuts(self) -> Shortcuts | None:
        """None where every request has to wait for Lake."""

    async def warm(self, text: str, opening: Opening, role: str, native: bool) -> None:
        """Has a process load the imports of a text."""
