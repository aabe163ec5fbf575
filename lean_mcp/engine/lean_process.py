"""A process that elaborates text, be it a worker or a language server."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from lean_mcp.engine.operations.building import BuildFiles, Changes
from lean_mcp.engine.operations.request import R, Request
from lean_mcp.engine.pool import Pooled
from lean_mcp.engine.source import Opening, Source
from lean_mcp.project.lake import Setup


@dataclass(frozen=True)
class Work:
    """The text that a request is about, and its time limits."""

    source: Source
    seconds: float
    tactic_seconds: float | None = None
    """If given, this limit takes over when the tactic that is being tried starts."""
    module: str = "_stdin"
    """The name under which the text is elaborated."""
    changes: Changes | None = None
    build: BuildFiles | None = None
    """Gives its proofs to a process that holds no version of the text."""
    passing: bool = False
    """Nobody works on this text, so its imports are not kept warm."""
    collect: Callable[[object, Path], None] | None = None
    """Takes what the process has written, given the reply and its temporary folder."""


class LeanProcess(Pooled, Protocol):
    """A process that imports one header, once, and then serves one request at a time.

    A call that is cut short leaves it idle, retired or dead.
    """

    async def load(self, opening: Opening, setup: Setup, seconds: float, role: str = "") -> None:
        """`role` is that of the calls that it will serve."""

    async def call(self, request: Request[R], work: Work) -> R:
        """Raises `Stopped` or `WorkerFailure`."""


Spawn = Callable[[], Awaitable[LeanProcess]]
