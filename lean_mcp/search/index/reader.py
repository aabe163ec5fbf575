"""A Lean process that imports nothing, and reads compiled modules for an index."""

from typing import Self

import anyio

from lean_mcp.engine.backend import Backend
from lean_mcp.engine.lean_process import LeanProcess, Work
from lean_mcp.engine.operations.request import R, Request, WorkerFailure
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.system import posix


class Reader:
    """It starts with the first request, and again after a request has ended it."""

    def __init__(self, backend: Backend, seconds: float, niceness: int = 0) -> None:
        self._backend = backend
        self._seconds = seconds
        self._niceness = niceness
        self._worker: LeanProcess | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self._end()

    async def ask(self, request: Request[R], retries: int = 3) -> R | None:
        """None if Lean cannot read what the request names."""
        if self._worker is None or not self._worker.child.alive:
            await self._end()
            self._worker = await self._backend.dispatcher.spawn()
            if self._niceness:
                posix.lower_priority(self._worker.child.pid, self._niceness)
        try:
            return await self._worker.call(request, Work(Source(""), self._seconds))
        except WorkerFailure:
            return None
        except Stopped:
            blameless = self._worker.child.killed_from_outside
            await self._end()
            if not blameless:
                return None
        if not retries:
            raise LeanMcpError("The Lean process that reads the index was ended from outside.")
        return await self.ask(request, retries - 1)

    async def _end(self) -> None:
        if worker := self._worker:
            self._worker = None
            with anyio.CancelScope(shield=True):
                await worker.child.aclose()
