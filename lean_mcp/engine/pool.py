"""The workers that are alive, and which call gets which.

A worker serves one call at a time. A call goes to the worker that holds its document, or else to
any idle one with the same imports. Waiting calls are served agent by agent, in turn.

The pool grows when calls are slow, or queue while a core is free. At its limits it evicts the
least recently used worker. If slow calls hold them all, the newest of those gives way and starts
again later, so a quick call never waits for a slow one to finish.
"""

import math
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio
from cachetools import LRUCache

from lean_mcp.engine.activity import ACTIVITY, Activity, activity
from lean_mcp.engine.background import Background
from lean_mcp.engine.lean_process import LeanProcess
from lean_mcp.engine.source import Source
from lean_mcp.settings import Settings
from lean_mcp.system import machine
from lean_mcp.system.process import Child

Spawn = Callable[[], Awaitable[LeanProcess]]
Load = Callable[[LeanProcess], Awaitable[None]]

_PATIENCE_SECONDS = 0.3
_SLOW_SECONDS = 1.0
_TICK_SECONDS = 0.05
_SURPLUS_SECONDS = 10.0
_KEPT_TWINS = 2
_MB = 1 << 20


@dataclass(frozen=True)
class Key:
    """What a worker has imported. `stamp` tells apart the versions of the same `imports`."""

    imports: Hashable
    stamp: str


class GaveWay(Exception):
    """The call lost its worker to a quick one. Lease again, with this `crowd`."""

    def __init__(self, crowd: int) -> None:
        self.crowd = crowd


@dataclass(eq=False)
class Claim:
    """One call's need for a worker."""

    spawn: Spawn
    """Workers are shared only between claims with the same one, which stands for a project."""
    key: Key | None
    """None takes any worker."""
    source: Source
    load: Load | None = None
    joins: bool = False
    """It needs all that a running call on the same text is doing."""
    crowd: int = 0
    """After it gave way: how many slow calls had filled the pool."""
    activity: Activity = field(default_factory=activity)
    slot: "Slot | None" = None
    granted: anyio.Event | None = None
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    grew: bool = False

    def replaces(self, other: "Claim") -> bool:
        """Whether this is about a newer text of the same document."""
        ours, theirs = self.source, other.source
        return bool(ours.document) and ours.document == theirs.document and ours.text != theirs.text

    @property
    def killed_from_outside(self) -> bool:
        return bool(self.slot and self.slot.worker and self.slot.worker.child.killed_from_outside)


@dataclass(eq=False)
class Slot:
    spawn: Spawn
    worker: LeanProcess | None = None
    key: Key | None = None
    """None for a worker that has imported nothing yet."""
    ready: bool = False
    holder: Claim | None = None
    since: float = 0.0
    """When it was last taken or given back."""
    memory: int = 0
    measured: float = -math.inf

    def holds(self, source: Source) -> bool:
        if source.document is None:
            return False
        if self.holder is not None and self.holder.source.document == source.document:
            return True
        kept = self.worker.documents if self.worker else ()
        return source.document in kept or source.base in kept

    def measure(self) -> int:
        self.memory = self.worker.child.memory() if self.worker else 0
        self.measured = anyio.current_time()
        return self.memory


@dataclass(frozen=True)
class WorkerStatus:
    pid: int
    state: str
    memory: int
    documents: int


class Pool:
    def __init__(self, settings: Settings, tasks: Background) -> None:
        self._tasks = tasks
        self.cores = machine.cores()
        self.max_workers = settings.max_workers or max(8, 2 * self.cores)
        self.budget = (settings.pool_memory_mb or 0) * _MB or machine.memory() // 2
        self._worker_limit = settings.worker_memory_mb * _MB
        self._slots: list[Slot] = []
        self._waiting: list[Claim] = []
        self._served: LRUCache[Hashable, float] = LRUCache(4096)
        self._dispatched = self._queue_began = 0.0
        self._ending: list[Child] = []

    @property
    def queued(self) -> int:
        return len(self._waiting)

    def workers(self) -> list[WorkerStatus]:
        return [
            WorkerStatus(
                slot.worker.child.pid,
                "idle" if not slot.holder else "busy" if slot.ready else "loading",
                slot.measure(),
                len(slot.worker.documents),
            )
            for slot in self._slots
            if slot.worker and slot.worker.child.alive
        ]

    @asynccontextmanager
    async def lease(self, claim: Claim) -> AsyncIterator[LeanProcess]:
        """A worker that has imported the claim's key. Raises `GaveWay`."""
        try:
            slot = claim.slot or await self._wait(claim)
            slot.worker = slot.worker or await claim.spawn()
            if claim.load is not None and not slot.ready:
                await claim.load(slot.worker)
                slot.ready, slot.since = True, anyio.current_time()
            with claim.scope:
                yield slot.worker
            if claim.scope.cancelled_caught:
                raise GaveWay(claim.crowd)
        finally:
            if claim.slot is None:
                self._waiting.remove(claim)
            else:
                self._release(claim.slot)
            await self._bury()

    async def preload(self, claim: Claim) -> None:
        """For the background. Calls that wait for these imports see the claim's status."""
        ACTIVITY.set(claim.activity)
        async with self.lease(claim):
            pass

    async def shrink(self) -> None:
        """Ends the extra workers that a burst of slow calls has left idle."""
        twins: Counter[tuple[Spawn, Key | None]] = Counter()
        for slot in reversed(self._idle()):
            twins[slot.spawn, slot.key] += 1
            extra = twins[slot.spawn, slot.key] > (_KEPT_TWINS if slot.key else 0)
            if extra and anyio.current_time() - slot.since > _SURPLUS_SECONDS:
                self._drop(slot)
        await self._bury()

    async def dismiss(self, spawn: Spawn) -> None:
        """Ends one project's workers."""
        for slot in [slot for slot in self._slots if slot.spawn is spawn]:
            self._drop(slot)
        await self._bury()

    async def _wait(self, claim: Claim) -> Slot:
        if not self._waiting:
            self._queue_began = anyio.current_time()
        self._waiting.append(claim)
        self._dispatch()
        while claim.slot is None:
            claim.granted = claim.granted or anyio.Event()
            with anyio.move_on_after(_TICK_SECONDS):
                await claim.granted.wait()
            if claim.slot is None and anyio.current_time() - self._dispatched > _TICK_SECONDS / 2:
                self._dispatch()
        return claim.slot

    def _dispatch(self) -> None:
        """First the agent that holds the fewest workers, then the one served longest ago."""
        self._dispatched = now = anyio.current_time()
        for slot in self._idle():
            if not (slot.worker and slot.worker.child.alive) or slot.worker.child.outdated:
                self._drop(slot)
        held = Counter(slot.holder.activity.agent for slot in self._slots if slot.holder)
        rest = list(self._waiting)
        while rest:
            rest.sort(key=lambda c: (held[c.activity.agent], self._served.get(c.activity.agent, 0)))
            while rest:
                claim = rest.pop(0)
                if chosen := self._choose(claim, now, first=not held[claim.activity.agent]):
                    self._waiting.remove(claim)
                    self._grant(chosen, claim, now)
                    held[claim.activity.agent] += 1
                    self._served[claim.activity.agent] = now
                    break

    @staticmethod
    def _grant(slot: Slot, claim: Claim, now: float) -> None:
        slot.holder, slot.since, slot.key = claim, now, slot.key or claim.key
        claim.slot, claim.activity.following = slot, None
        if claim.granted:
            claim.granted.set()

    def _choose(self, claim: Claim, now: float, *, first: bool) -> Slot | None:
        """The slot that it takes now, if any. `first`: its agent holds no other."""
        if claim.crowd and len(self._slow(now)) >= claim.crowd - 1:
            claim.activity.status = "Waiting for other slow calls to finish"
            return None
        key = claim.key
        ours = [slot for slot in self._slots if slot.spawn is claim.spawn]
        mine = [slot for slot in ours if key is None or slot.key == key]
        homes = [slot for slot in mine if slot.holds(claim.source)]
        for other in (slot.holder for slot in ours if slot.holder):
            if other.activity.detached and claim.replaces(other):
                other.activity.scope.cancel()
        for group in (homes, mine):
            if idle := [slot for slot in group if slot.holder is None]:
                return max(idle, key=lambda slot: slot.since)
            if group is mine and self._core_is_free(mine, now):
                break
            if any(self._worth_waiting(slot, claim, now) for slot in group):
                return None
        for slot in ours:
            if slot.holder is None and key and slot.key and slot.key.imports == key.imports:
                self._drop(slot)  # Its imports have changed since.
        fresh = next((slot for slot in ours if slot.holder is None and slot.key is None), None)
        if fresh is None:
            if not self._make_room():
                claim.activity.status = "Waiting for a free Lean worker"
                if first and not claim.crowd:
                    self._ask_to_give_way(now)
                return None
            self._slots.append(fresh := Slot(claim.spawn))
        if claim.load and not claim.grew and any(slot.ready for slot in mine):
            # Importing can take seconds, and a busy worker may be free sooner.
            claim.grew = True
            spare = Claim(claim.spawn, key, Source(""), claim.load, activity=Activity())
            self._grant(fresh, spare, now)
            self._tasks.start(self.preload, spare)
            return None
        return fresh

    def _core_is_free(self, mine: list[Slot], now: float) -> bool:
        """Whether quick calls are queueing that another worker would serve sooner."""
        busy = sum(slot.holder is not None for slot in self._slots)
        queueing = now - self._queue_began > _PATIENCE_SECONDS and all(slot.ready for slot in mine)
        return queueing and len(self._waiting) > 1 and busy < self.cores

    @staticmethod
    def _worth_waiting(slot: Slot, claim: Claim, now: float) -> bool:
        assert slot.holder is not None
        theirs, other = slot.holder.source, slot.holder.activity
        if claim.source.document is not None and theirs.document == claim.source.document:
            same = theirs.text == claim.source.text
            if other.scope.cancel_called:
                return True
            if (claim.joins and same) or (
                other.agent == claim.activity.agent and not other.detached
            ):
                claim.activity.following = other
                return True
        if not slot.ready and slot.key is not None:
            claim.activity.following = other
            return claim.key is not None  # Importing again would take as long.
        return now - slot.since < _PATIENCE_SECONDS

    def _make_room(self) -> bool:
        def full() -> bool:
            # Two workers are always allowed their memory: one slow call must not stop all others.
            over = len(self._slots) >= 2 and sum(s.memory for s in self._slots) >= self.budget
            return over or len(self._slots) >= self.max_workers

        for slot in self._slots:
            if slot.holder and anyio.current_time() - slot.measured > _PATIENCE_SECONDS:
                slot.measure()
        idle = self._idle()
        while full() and idle:
            self._drop(idle.pop(0))
        return not full()

    def _slow(self, now: float) -> list[Slot]:
        return [
            slot
            for slot in self._slots
            if slot.holder
            and (slot.holder.crowd or (slot.ready and now - slot.since > _SLOW_SECONDS))
        ]

    def _ask_to_give_way(self, now: float) -> None:
        slow = self._slow(now)
        if len(slow) == len(self._slots) > 1:
            newest = max(slow, key=lambda slot: slot.since).holder
            assert newest is not None
            newest.crowd = len(slow)
            newest.scope.cancel()

    def _idle(self) -> list[Slot]:
        """Least recently used first."""
        return sorted((s for s in self._slots if s.holder is None), key=lambda slot: slot.since)

    def _release(self, slot: Slot) -> None:
        """Drops a worker that cannot serve again, and idle ones beyond the memory budget."""
        slot.holder, slot.since = None, anyio.current_time()
        if slot.since - slot.measured > _TICK_SECONDS:
            slot.measure()
        worker = slot.worker
        # One that is close to its limit would be killed in the middle of an innocent call.
        full = slot.memory > 0.8 * self._worker_limit
        half_loaded = slot.key is not None and not slot.ready
        if worker is None or worker.retired or not worker.child.alive or half_loaded or full:
            self._drop(slot)
        idle = self._idle()
        while len(idle) > 1 and sum(s.memory for s in self._slots) > self.budget:
            self._drop(idle.pop(0))
        if self._waiting:
            self._dispatch()

    def _drop(self, slot: Slot) -> None:
        if slot in self._slots:
            self._slots.remove(slot)
        if slot.worker is not None:
            slot.worker.child.kill()
            self._ending.append(slot.worker.child)

    async def _bury(self) -> None:
        while self._ending:
            with anyio.CancelScope(shield=True):
                await self._ending.pop().aclose()
