"""The pool's choices, as functions of plain data and the time. `pool.py` carries them out.

A call goes to the process that holds its document, or else to any idle one with the same imports.
Waiting calls are served agent by agent, in turn. The pool grows when calls are slow, or queue while
a core is free. At its limits it evicts the least recently used process. If slow calls hold them
all, the newest of those gives way and starts again later, so a quick call never waits for a slow
one to finish.

Workers and judges share the queue and the memory budget. Each kind has its own limit in number.
"""

from collections import Counter
from collections.abc import Collection, Hashable, MutableMapping
from dataclasses import dataclass, field
from typing import Literal

from lean_mcp.engine.source import Source

Kind = Literal["worker", "judge"]

PATIENCE_SECONDS: dict[Kind, float] = {"worker": 0.3, "judge": 0.1}
"""How long a process may be busy on one call before another starts beside it."""
SLOW_SECONDS = 1.0
SURPLUS_SECONDS = 10.0
ALWAYS_ALLOWED = 2
"""Processes of a kind that may start whatever the memory, or one slow call would stop all."""
_KEPT_TWINS = 2
_MOST_OF_LIMIT: dict[Kind, float] = {"worker": 0.8, "judge": 0.5}


@dataclass(frozen=True, eq=False)
class Owner:
    """One project's workers, or its judges. A process only ever serves its own owner's calls."""

    kind: Kind
    limit: int | None = None
    """On its own processes. All owners without one share `max_workers`."""


@dataclass(frozen=True)
class Key:
    """What a process has imported. `stamp` tells apart the versions of the same `imports`."""

    imports: Hashable
    stamp: str


@dataclass(eq=False)
class Demand:
    owner: Owner
    key: Key | None
    """None takes any process."""
    source: Source = field(default_factory=lambda: Source(""))
    joins: bool = False
    """It needs all that a running call on the same text is doing."""
    agent: Hashable = None
    arrived: float = 0.0
    """When it first asked for a process."""
    crowd: int = 0
    """After it gave way: how many slow calls had filled the pool."""
    grew: bool = False
    """A spare process has been started for it."""
    detached: bool = False
    cancelled: bool = False


@dataclass(eq=False)
class Slot:
    """The place of one process in the pool."""

    owner: Owner
    key: Key | None = None
    """None for a process that has imported nothing yet."""
    ready: bool = False
    holder: Demand | None = None
    since: float = 0.0
    """When it was last taken or given back."""
    memory: int = 0
    documents: Collection[str] = ()


@dataclass
class PoolState:
    cores: int
    max_workers: int
    budget: int
    """Bytes for all processes together."""
    process_limit: int
    """Bytes at which one process is killed."""
    slots: list[Slot] = field(default_factory=list)
    waiting: list[Demand] = field(default_factory=list)
    served: MutableMapping[Hashable, float] = field(default_factory=dict)
    """When each agent last got a process."""
    queue_began: float = 0.0


@dataclass(frozen=True)
class Take:
    slot: Slot


@dataclass(frozen=True)
class Start:
    """Ends the `evicted` processes, and loads the call's imports in a new or `unused` one."""

    evicted: list[Slot]
    unused: Slot | None
    spare: bool
    """The call goes on waiting, since a busy process may be free before the import ends."""


@dataclass(frozen=True)
class Wait:
    status: str = ""
    follows: Demand | None = None
    """The call that is already doing the work that this one waits for."""
    gives_way: Demand | None = None
    """The slow call to stop."""
    crowd: int = 0
    """For that call."""


def in_turn(state: PoolState) -> list[Demand]:
    """The waiting calls: first the agent that holds the fewest processes, then the one served
    longest ago."""
    held = Counter(slot.holder.agent for slot in state.slots if slot.holder)
    return sorted(state.waiting, key=lambda c: (held[c.agent], state.served.get(c.agent, 0)))


def superseded(state: PoolState, call: Demand) -> list[Demand]:
    """The running calls that nobody waits on, and whose document `call` has a newer text of."""
    new = call.source
    if call.crowd or not new.document:
        return []
    running = (s.holder for s in state.slots if s.holder and s.owner is call.owner)
    same = (other for other in running if other.source.document == new.document)
    return [other for other in same if other.detached and other.source.text != new.text]


def choose(state: PoolState, call: Demand, now: float) -> Take | Start | Wait:
    """What to do now about a waiting call."""
    if call.crowd and _older_slow_calls(state, call, now) >= call.crowd - 1:
        return Wait("Waiting for other slow calls to finish")
    key = call.key
    owned = [slot for slot in state.slots if slot.owner is call.owner]
    fitting = [slot for slot in owned if key is None or slot.key == key]
    homes = [slot for slot in fitting if _holds(slot, call.source)]
    for group in (homes, fitting):
        if free := idle(group):
            return Take(free[-1])
        if group is fitting and _core_is_free(state, call, fitting, now):
            break
        for slot in group:
            if wait := _worth_waiting(slot, call, now):
                return wait
    stale = [s for s in idle(owned) if key and s.key and s.key.imports == key.imports]
    spare = key is not None and not call.grew and any(slot.ready for slot in fitting)
    if unused := next((slot for slot in idle(owned) if slot.key is None), None):
        return Start(stale, unused, spare)
    kept = [slot for slot in state.slots if slot not in stale]
    while rivals := _in_the_way(state, kept, call.owner):
        if not (evictable := _evictable(state, kept, call.owner)):
            return _wait_for_room(rivals, call, now)
        kept.remove(evictable[0])
    return Start([slot for slot in state.slots if slot not in kept], None, spare)


def idle(slots: list[Slot]) -> list[Slot]:
    """Least recently used first."""
    return sorted((slot for slot in slots if slot.holder is None), key=lambda slot: slot.since)


def worn_out(state: PoolState, slot: Slot) -> bool:
    """Whether it is so near its memory limit that it might be killed during an innocent call."""
    return slot.memory > _MOST_OF_LIMIT[slot.owner.kind] * state.process_limit


def over_budget(state: PoolState) -> list[Slot]:
    """The idle processes to end for their memory. The latest of each kind stays."""
    free = idle(state.slots)
    latest = {slot.owner.kind: slot for slot in free}
    excess, evicted = sum(slot.memory for slot in state.slots) - state.budget, []
    for slot in free:
        if excess > 0 and slot is not latest[slot.owner.kind]:
            evicted.append(slot)
            excess -= slot.memory
    return evicted


def surplus(state: PoolState, now: float) -> list[Slot]:
    """The extra processes that a burst of slow calls has left idle."""
    twins: Counter[tuple[Owner, Key | None]] = Counter()
    extra = []
    for slot in reversed(idle(state.slots)):
        twins[slot.owner, slot.key] += 1
        too_many = twins[slot.owner, slot.key] > (_KEPT_TWINS if slot.key else 0)
        if too_many and now - slot.since > SURPLUS_SECONDS:
            extra.append(slot)
    return extra


def _holds(slot: Slot, source: Source) -> bool:
    if source.document is None:
        return False
    if slot.holder is not None and slot.holder.source.document == source.document:
        return True
    return source.document in slot.documents or source.base in slot.documents


def _core_is_free(state: PoolState, call: Demand, fitting: list[Slot], now: float) -> bool:
    """Whether quick calls are queueing that another process would serve sooner."""
    busy = sum(slot.holder is not None for slot in state.slots)
    queueing = len(state.waiting) > 1 and all(slot.ready for slot in fitting)
    long = now - state.queue_began > PATIENCE_SECONDS[call.owner.kind]
    return queueing and long and busy < state.cores


def _worth_waiting(slot: Slot, call: Demand, now: float) -> Wait | None:
    other = slot.holder
    assert other is not None
    if call.source.document is not None and other.source.document == call.source.document:
        if other.cancelled:
            return Wait()
        joins = call.joins and other.source.text == call.source.text
        if joins or (other.agent == call.agent and not other.detached):
            return Wait(follows=other)
    if not slot.ready and slot.key is not None:
        return Wait(follows=other) if call.key else None  # Importing again would take as long.
    return Wait() if now - slot.since < PATIENCE_SECONDS[call.owner.kind] else None


def _at_limit(state: PoolState, slots: list[Slot], owner: Owner) -> list[Slot]:
    """The processes that count towards this owner's limit in number, if they have reached it."""
    counted = [s for s in slots if (s.owner is owner if owner.limit else not s.owner.limit)]
    return counted if len(counted) >= (owner.limit or state.max_workers) else []


def _in_the_way(state: PoolState, slots: list[Slot], owner: Owner) -> list[Slot]:
    """The processes of its kind that keep the owner from starting another. None if it may."""
    alike = [slot for slot in slots if slot.owner.kind == owner.kind]
    over = len(alike) >= ALWAYS_ALLOWED and sum(slot.memory for slot in slots) >= state.budget
    return _at_limit(state, slots, owner) or (alike if over else [])


def _evictable(state: PoolState, slots: list[Slot], owner: Owner) -> list[Slot]:
    """The idle processes whose end helps to make room, best first."""
    if counted := _at_limit(state, slots, owner):
        return idle(counted)
    # A submission needs a worker and then a judge, which must not evict each other every time.
    others = idle([slot for slot in slots if slot.owner.kind != owner.kind])
    return [slot for slot in idle(slots) if slot not in others[-1:]]


def _wait_for_room(rivals: list[Slot], call: Demand, now: float) -> Wait:
    """If slow calls of other agents hold all the `rivals`, the newest gives way."""
    status = f"Waiting for a free Lean {call.owner.kind}"
    slow = _slow_calls(rivals, now)
    holds_none = all(other.agent != call.agent for other in slow)
    if holds_none and not call.crowd and len(slow) == len(rivals) > 1:
        return Wait(status, gives_way=max(slow, key=lambda c: c.arrived), crowd=len(slow))
    return Wait(status)


def _slow_calls(slots: list[Slot], now: float) -> list[Demand]:
    return [
        slot.holder
        for slot in slots
        if slot.holder and (slot.holder.crowd or (slot.ready and now - slot.since > SLOW_SECONDS))
    ]


def _older_slow_calls(state: PoolState, call: Demand, now: float) -> int:
    """Later ones do not count, or a stream of them would keep the call waiting for ever."""
    alike = [slot for slot in state.slots if slot.owner.kind == call.owner.kind]
    return sum(other.arrived <= call.arrived for other in _slow_calls(alike, now))
