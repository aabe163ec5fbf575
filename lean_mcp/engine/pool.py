"""The workers and judges that are alive, and the calls that wait for them.

A process serves one call at a time. `scheduling.py` makes every choice, and the pool acts on it.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

import anyio
from cachetools import LRUCache

from lean_mcp.engine import scheduling
from lean_mcp.engine.activity import ACTIVITY, Activity, activity
from lean_mcp.engine.background import Background
from lean_mcp.engine.scheduling import Demand, Key, Kind, Owner, PoolState, Slot, Start, Take, Wait
from lean_mcp.engine.source import Source
from lean_mcp.settings import Settings
from lean_mcp.system import machine
from lean_mcp.system.process import Child

_TICK_SECONDS = 0.05
_MEASURE_SECONDS = 0.3
_MB = 1 << 20


class Pooled(Protocol):
    """What the pool needs of a process."""

    child: Child
    retired: bool
    """It must not serve another call."""

    @property
    def documents(self) -> Mapping[str, Source]:
        """The texts whose results it keeps, by name."""


P = TypeVar("P", bound=Pooled)


class GaveWay(Exception):
    """The call lost its process to a quick one. Lease again, with a claim that comes `after`."""

    def __init__(self, call: Demand) -> None:
        self.call = call


@dataclass(eq=False)
class Claim(Generic[P]):
    """One call's need for a process, with the means to make one."""

    call: Demand
    spawn: Callable[[], Awaitable[P]]
    load: Callable[[P], Awaitable[None]] | None = None
    """Imports the call's key."""
    after: GaveWay | None = None
    activity: Activity = field(default_factory=activity)
    slot: Slot | None = None
    granted: anyio.Event | None = None
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    process: P | None = None

    def spare(self) -> "Claim[P]":
        """For `preload`: a process with the same imports, for no call in particular."""
        call = Demand(self.call.owner, self.call.key)
        return Claim(call, self.spawn, self.load, activity=Activity())

    @property
    def killed_from_outside(self) -> bool:
        return bool(self.process and self.process.child.killed_from_outside)


@dataclass(frozen=True)
class ProcessStatus:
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
        limits = (self.cores, self.max_workers, self.budget, settings.worker_memory_mb * _MB)
        self._state = PoolState(*limits, served=LRUCache(4096))
        self._claims: dict[Demand, Claim[Any]] = {}
        self._processes: dict[Slot, Any] = {}
        """Each is of the type that its owner's claims spawn."""
        self._measured: dict[Slot, float] = {}
        self._dispatched = 0.0
        self._ending: list[Child] = []

    @property
    def queued(self) -> int:
        return len(self._state.waiting)

    def free_cores(self) -> int:
        return self._state.cores - sum(slot.holder is not None for slot in self._state.slots)

    def workers(self) -> list[ProcessStatus]:
        return self._status("worker")

    def judges(self) -> list[ProcessStatus]:
        return self._status("judge")

    @asynccontextmanager
    async def lease(self, claim: Claim[P]) -> AsyncIterator[P]:
        """A process that has imported the call's key. Raises `GaveWay`."""
        try:
            slot = claim.slot or await self._wait(claim)
            claim.process = process = self._processes.get(slot) or await claim.spawn()
            self._processes[slot] = process
            if claim.load is not None and not slot.ready:
                await claim.load(process)
                slot.ready, slot.since = True, anyio.current_time()
            with claim.scope:
                yield process
            if claim.scope.cancelled_caught:
                raise GaveWay(claim.call)
        finally:
            del self._claims[claim.call]
            if claim.slot is None:
                self._state.waiting.remove(claim.call)
            else:
                self._release(claim.slot)
            await self._reap()

    async def preload(self, claim: Claim[P]) -> None:
        """For the background. Calls that wait for these imports see the claim's status."""
        ACTIVITY.set(claim.activity)
        async with self.lease(claim):
            pass

    async def shrink(self) -> None:
        """Ends the extra processes that a burst of slow calls has left idle."""
        self._drop(scheduling.surplus(self._state, anyio.current_time()))
        await self._reap()

    def holding(self, owner: Owner, document: str) -> list[tuple[Key | None, Source]]:
        """The versions of a document that processes hold, each with the process's imports."""
        return [
            (slot.key, process.documents[document])
            for slot, process in self._processes.items()
            if slot.owner is owner and document in process.documents and process.child.alive
        ]

    def release(self, owner: Owner, document: str) -> None:
        """Ends the idle processes that hold nothing else."""
        held = [(s, p.documents) for s, p in self._processes.items() if s.owner is owner]
        self._drop([slot for slot, names in held if [*names] == [document] and not slot.holder])
        self._tasks.start(self._reap)

    async def dismiss(self, owner: Owner) -> None:
        """Ends all of its processes."""
        self._drop([slot for slot in self._state.slots if slot.owner is owner])
        await self._reap()

    def _status(self, kind: Kind) -> list[ProcessStatus]:
        found = []
        for slot, process in self._processes.items():
            if slot.owner.kind == kind and process.child.alive:
                self._measure(slot, 0)
                state = "idle" if not slot.holder else "busy" if slot.ready else "loading"
                found.append(
                    ProcessStatus(process.child.pid, state, slot.memory, len(process.documents))
                )
        return found

    async def _wait(self, claim: Claim[P]) -> Slot:
        call, state = claim.call, self._state
        call.agent, call.arrived = claim.activity.agent, anyio.current_time()
        if not state.waiting:
            state.queue_began = call.arrived
        if claim.after:
            call.arrived, call.crowd = claim.after.call.arrived, claim.after.call.crowd
        self._claims[call] = claim
        state.waiting.append(call)
        self._dispatch()
        while claim.slot is None:
            claim.granted = claim.granted or anyio.Event()
            with anyio.move_on_after(_TICK_SECONDS):
                await claim.granted.wait()
            if claim.slot is None and anyio.current_time() - self._dispatched > _TICK_SECONDS / 2:
                self._dispatch()
        return claim.slot

    def _dispatch(self) -> None:
        """Looks at each waiting call once. The order changes whenever one is served."""
        self._dispatched = now = anyio.current_time()
        self._observe()
        seen: set[Demand] = set()
        while turns := [call for call in scheduling.in_turn(self._state) if call not in seen]:
            for call in turns:
                seen.add(call)
                if self._serve(self._claims[call], now):
                    break

    def _observe(self) -> None:
        """Brings the state up to date with what has happened outside the pool."""
        for slot in list(self._state.slots):
            process = self._processes.get(slot)
            slot.documents = process.documents if process else ()
            if call := slot.holder:
                running = self._claims[call].activity
                call.detached = (running.caller or running).detached
                call.cancelled = running.scope.cancel_called
            # A judge reads only libraries, and its key changes with those.
            elif not (process and process.child.alive) or (
                slot.owner.kind == "worker" and process.child.outdated
            ):
                self._drop([slot])

    def _serve(self, claim: Claim[P], now: float) -> bool:
        """Whether the claim now has a slot."""
        call, state = claim.call, self._state
        for old in scheduling.superseded(state, call):
            old.cancelled = True
            self._claims[old].activity.scope.cancel()
        choice = scheduling.choose(state, call, now)
        if isinstance(choice, Start) or (isinstance(choice, Wait) and choice.status):
            # Only these rest on the memory of busy processes, which takes time to read.
            for slot in state.slots:
                if slot.holder:
                    self._measure(slot, _MEASURE_SECONDS)
            choice = scheduling.choose(state, call, now)
        match choice:
            case Wait(status, follows, gives_way, crowd):
                claim.activity.status = status or claim.activity.status
                if follows:
                    claim.activity.following = self._claims[follows].activity
                if gives_way:
                    gives_way.crowd = crowd
                    self._claims[gives_way].scope.cancel()
                return False
            case Take(slot):
                pass
            case Start(evicted, unused, spare):
                self._drop(evicted)
                if (slot := unused or Slot(call.owner)) is not unused:
                    state.slots.append(slot)
                if spare:
                    call.grew, other = True, claim.spare()
                    self._grant(slot, other, now)
                    self._tasks.start(self.preload, other)
                    return False
        state.waiting.remove(call)
        state.served[call.agent] = now
        self._grant(slot, claim, now)
        return True

    def _grant(self, slot: Slot, claim: Claim[P], now: float) -> None:
        self._claims[claim.call] = claim
        slot.holder, slot.since, slot.key = claim.call, now, slot.key or claim.call.key
        claim.slot, claim.activity.following = slot, None
        if claim.granted:
            claim.granted.set()

    def _measure(self, slot: Slot, unless_within: float) -> None:
        now, last = anyio.current_time(), self._measured.get(slot)
        if slot in self._processes and (last is None or now - last >= unless_within):
            slot.memory, self._measured[slot] = self._processes[slot].child.memory(), now

    def _release(self, slot: Slot) -> None:
        """Drops a process that cannot serve again, and idle ones beyond the memory budget."""
        state, process = self._state, self._processes.get(slot)
        slot.holder, slot.since = None, anyio.current_time()
        self._measure(slot, _TICK_SECONDS)
        usable = process and not process.retired and process.child.alive and slot in state.slots
        half_loaded = slot.key is not None and not slot.ready
        if not usable or half_loaded or scheduling.worn_out(state, slot):
            self._drop([slot])
        self._drop(scheduling.over_budget(state))
        if state.waiting:
            self._dispatch()

    def _drop(self, slots: Iterable[Slot]) -> None:
        for slot in slots:
            if slot in self._state.slots:
                self._state.slots.remove(slot)
            self._measured.pop(slot, None)
            if process := self._processes.pop(slot, None):
                process.child.kill()
                self._ending.append(process.child)

    async def _reap(self) -> None:
        """Waits until the processes that were killed are gone."""
        while self._ending:
            with anyio.CancelScope(shield=True):
                await self._ending.pop().aclose()
