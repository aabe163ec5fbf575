"""Turns at the machine's cores, for work that comes in bulk."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio


class Cores:
    """More rows at once than cores would only make honest proofs run out of time."""

    def __init__(self, count: int) -> None:
        self._turns = anyio.Semaphore(count)
        self._idle = list(range(count))

    @asynccontextmanager
    async def one(self) -> AsyncIterator[int]:
        """A number that nobody else holds until the block ends."""
        async with self._turns:
            core = self._idle.pop()
            try:
                yield core
            finally:
                self._idle.append(core)
