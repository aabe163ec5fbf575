"""The workers that are alive, and which of them serves a call.

A worker serves one call at a time. A call goes to the worker that holds its document, or else to
any idle one with the same imports. It waits briefly for a busy one before it starts another.
"""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass

import anyio

from lean_mcp.engine.activity import Activity, activity
from lean_mcp.engine.source import Source
from lean_mcp.engine.worker import Worker
from lean_mcp.project.process import Child
from lean_mcp.settings import Settings

_PATIENCE_SECONDS = 0.5
_MB = 1 << 20


@dataclass(frozen=True)
class Key:
    """What a worker has imported. `stamp` tells apart the versions of the same `imports`."""

    imports: Hashable
    stamp: str


@dataclass(eq=False)
class Slot:
    worker: Worker | None = None
    key: Key | None = None
    """None for a worker that has imported nothing yet."""
    ready: bool = False
    holder: Activity | None = None
    source: Source | None = None
    since: float = 0.0
    """When it was last taken or given back."""
    memory: int = 0

    def holds(self, source: Source) -> bool:
        if source.document is None:
            return False
        if self.source is not None and self.source.document == source.document:
            return True
        kept = self.worker.documents if self.worker else ()
        return source.document in kept or source.base in kept


class Pool:
    def __init__(self, settings: Settings, spawn: Callable[[], Awaitable[Child]]) -> None:
        self._settings = settings
        self._spawn = spawn
        self._slots: list[Slot] = []
        self._ending: list[Child] = []
        self._changed = anyio.Event()

    @asynccontextmanager
    async def lease(
        self,
        key: Key | None,
        source: Source,
        load: Callable[[Worker], Awaitable[None]] | None = None,
        *,
        joins: bool = False,
    ) -> AsyncIterator[Worker]:
        """A worker that has imported `key` through `load`. With no key, any idle worker.

        A call that `joins` needs all that a running call on the same text is doing.
        """
        me = activity()
        while not isinstance(slot := self._choose(key, source, me, joins), Slot):
            with anyio.move_on_after(slot):
                await self._changed.wait()
        me.following = None
        slot.holder, slot.source = me, source
        try:
            slot.worker = slot.worker or Worker(await self._spawn())
            if load is not None and not slot.ready:
                slot.key = key
                await load(slot.worker)
                slot.ready = True
                self._wake()
            slot.since = anyio.current_time()
            yield slot.worker
        finally:
            slot.holder, slot.source, slot.since = None, None, anyio.current_time()
            self._tidy(slot)
            self._wake()
            while self._ending:
                with anyio.CancelScope(shield=True):
                    await self._ending.pop().aclose()

    def _choose(self, key: Key | None, source: Source, me: Activity, joins: bool) -> Slot | float:
        """The slot to take, or how long to wait at most before choosing again."""
        for slot in self._idle():
            outdated = key and slot.key and slot.key.imports == key.imports and slot.key != key
            if outdated or not (slot.worker and slot.worker.child.alive):
                self._drop(slot)
        mine = [slot for slot in self._slots if key is None or slot.key == key]
        homes = [slot for slot in mine if slot.holds(source)]
        for group in (homes, mine):
            if idle := [slot for slot in group if slot.holder is None]:
                return max(idle, key=lambda slot: slot.since)
            if wait := max((self._patience(slot, source, me, joins) for slot in group), default=0):
                return wait
        if blank := next((slot for slot in self._idle() if slot.key is None), None):
            return blank
        if len(self._slots) >= self._settings.max_workers:
            if not self._idle():
                me.status = "Waiting for a free Lean worker"
                return math.inf
            self._drop(self._idle()[0])
        self._slots.append(Slot())
        return self._slots[-1]

    @staticmethod
    def _patience(slot: Slot, source: Source, me: Activity, joins: bool) -> float:
        """How much longer this busy worker is worth waiting for."""
        holder, theirs = slot.holder, slot.source
        assert holder is not None and theirs is not None
        if source.document is not None and theirs.document == source.document:
            if holder.detached and theirs.text != source.text:
                holder.scope.cancel()
                return math.inf
            if joins or not holder.detached:
                me.following = holder
                return math.inf
        if not slot.ready and slot.key is not None and source.text:
            me.following = holder
            return math.inf  # Importing again would take as long.
        return max(0.0, slot.since + _PATIENCE_SECONDS - anyio.current_time())

    def _idle(self) -> list[Slot]:
        """Least recently used first."""
        return sorted((s for s in self._slots if s.holder is None), key=lambda slot: slot.since)

    def _tidy(self, slot: Slot) -> None:
        """Drops a worker that cannot serve again, and idle ones beyond the memory budget."""
        worker = slot.worker
        slot.memory = worker.child.memory() if worker else 0
        # One that is close to its limit would be killed in the middle of an innocent call.
        full = slot.memory > 0.8 * self._settings.worker_memory_mb * _MB
        half_loaded = slot.key is not None and not slot.ready
        if worker is None or worker.retired or not worker.child.alive or half_loaded or full:
            self._drop(slot)
        idle = self._idle()
        while len(idle) > 1 and sum(s.memory for s in idle) > self._settings.pool_memory_mb * _MB:
            self._drop(idle.pop(0))

    def _drop(self, slot: Slot) -> None:
        if slot in self._slots:
            self._slots.remove(slot)
        if slot.worker is not None:
            slot.worker.child.kill()
            self._ending.append(slot.worker.child)

    def _wake(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()

    async def aclose(self) -> None:
        for slot in list(self._slots):
            self._drop(slot)
        while self._ending:
            await self._ending.pop().aclose()
