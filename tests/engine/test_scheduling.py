"""The pool's choices, with no Lean: single cases, and seeded runs on a simulated clock."""

import random
from collections import Counter

import pytest

from lean_mcp.engine import scheduling
from lean_mcp.engine.scheduling import (
    Demand,
    Key,
    Owner,
    PoolState,
    Slot,
    Start,
    Take,
    Wait,
    choose,
)
from lean_mcp.engine.source import Source

WORKERS, JUDGES = Owner("worker"), Owner("judge", 2)
A, B, C = (Key(name, "") for name in "ABC")
NOW = 100.0


def pool(*slots, max_workers=8, budget=1000, **more):
    return PoolState(2, max_workers, budget, 1000, list(slots), **more)


def idle(key, ago=1.0, owner=WORKERS, memory=10, **more):
    return Slot(owner, key, True, None, NOW - ago, memory, **more)


def busy(key, ago, owner=WORKERS, **call):
    holder = Demand(owner, key, **{"agent": "other", "arrived": NOW - ago, **call})
    return Slot(owner, key, True, holder, NOW - ago, 10)


def test_the_agent_with_the_fewest_processes_goes_first_then_the_one_served_longest_ago():
    calls = [Demand(WORKERS, A, agent=agent) for agent in ("other", "recent", "old", "old")]
    state = pool(busy(A, 1, JUDGES), waiting=calls, served={"recent": 9, "old": 3})
    assert scheduling.in_turn(state) == [calls[2], calls[3], calls[1], calls[0]]


def test_a_call_goes_to_its_document_or_else_to_the_warmest_process():
    home, warm = idle(A, 9, documents={"f"}), idle(A, 1)
    state = pool(home, warm, idle(B, 0))
    assert choose(state, Demand(WORKERS, A, Source("", document="f")), NOW) == Take(home)
    assert choose(state, Demand(WORKERS, A), NOW) == Take(warm)


@pytest.mark.parametrize("other", [JUDGES, Owner("worker")])
def test_no_process_serves_another_owner(other):
    state = pool(idle(A), idle(None))
    for key in (A, None):
        assert choose(state, Demand(other, key), NOW) == Start([], None, spare=False)


def test_the_pool_grows_only_once_a_call_has_run_for_a_while():
    assert choose(pool(busy(A, 0.2)), Demand(WORKERS, A), NOW) == Wait()
    assert choose(pool(busy(A, 0.4)), Demand(WORKERS, A), NOW) == Start([], None, spare=True)


def test_the_pool_grows_when_quick_calls_queue_and_a_core_is_free():
    calls = [Demand(WORKERS, A), Demand(WORKERS, A)]
    state = pool(busy(A, 0), waiting=calls, queue_began=NOW - 1)
    assert choose(state, calls[0], NOW) == Start([], None, spare=True)
    state.slots.append(busy(B, 0))
    assert choose(state, calls[0], NOW) == Wait()


def test_a_call_follows_one_that_does_its_work_and_replaces_one_that_nobody_waits_on():
    old, new = Source("1", document="f"), Source("2", document="f")
    state = pool(slot := busy(A, 9, source=old))
    assert choose(state, Demand(WORKERS, A, old, joins=True), NOW) == Wait(follows=slot.holder)
    assert scheduling.superseded(state, Demand(WORKERS, A, new)) == []
    slot.holder.detached = True
    assert scheduling.superseded(state, Demand(WORKERS, A, old)) == []
    assert scheduling.superseded(state, Demand(WORKERS, A, new)) == [slot.holder]


def test_an_older_build_of_the_same_imports_goes():
    state = pool(stale := idle(A), idle(B))
    assert choose(state, Demand(WORKERS, Key("A", "new")), NOW).evicted == [stale]


def test_a_limit_in_number_evicts_its_own_kind_and_the_budget_either():
    slots = judge, _, worker, _ = idle(A, 9, JUDGES), idle(B, 8, JUDGES), idle(A, 7), idle(B, 6)
    assert choose(pool(*slots, max_workers=2), Demand(WORKERS, C), NOW).evicted == [worker]
    assert choose(pool(*slots), Demand(JUDGES, C), NOW).evicted == [judge]
    assert choose(pool(*slots, budget=40), Demand(WORKERS, C), NOW).evicted == [judge]
    assert choose(pool(*slots, budget=1), Demand(WORKERS, C), NOW).evicted == [judge, worker]
    assert scheduling.over_budget(pool(*slots, budget=1)) == [judge, worker]
    assert scheduling.over_budget(pool(*slots, budget=40)) == []


def test_the_newest_slow_call_gives_way_until_an_older_one_ends():
    state = pool(older := busy(A, 9), newer := busy(A, 2), max_workers=2)
    assert choose(state, Demand(WORKERS, A, agent="other"), NOW).gives_way is None
    wait = choose(state, Demand(WORKERS, A, agent="quick"), NOW)
    assert (wait.gives_way, wait.crowd) == (newer.holder, 2)
    again, newer.holder = newer.holder, None
    again.crowd = wait.crowd
    assert isinstance(choose(state, again, NOW), Wait)
    older.holder.arrived = NOW - 1.5  # A slow call that came later has taken its place.
    assert choose(state, again, NOW) == Take(newer)


def test_only_long_idle_twins_and_unused_processes_are_surplus():
    twins, unused = [idle(A, ago) for ago in (1, 2, 3, 20)], idle(None, 30)
    assert scheduling.surplus(pool(*twins, unused, idle(B, 99)), NOW) == [twins[3], unused]


def test_a_process_near_its_memory_limit_is_worn_out():
    slots = idle(A, memory=700), idle(A, memory=900), idle(A, owner=JUDGES, memory=700)
    assert [scheduling.worn_out(pool(), slot) for slot in slots] == [False, True, True]


class Simulation:
    """Agents that each call again as soon as they have an answer, and processes that obey."""

    TICK, LOAD, QUICK = 0.25, 0.5, 0.25

    def __init__(self, seed, slow_seconds):
        self.rng = rng = random.Random(seed)
        self.state = pool(max_workers=rng.randint(2, 4), budget=rng.choice([1, 45, 1000]))
        self.owners = [WORKERS, Owner("worker"), Owner("judge", rng.randint(2, 3))]
        self.seconds = {f"slow {n}": slow_seconds for n in range(rng.randint(3, 8))}
        self.seconds |= {f"quick {n}": self.QUICK for n in range(2)}
        self.now, self.calls = 0.0, {}

    def run(self, seconds):
        """Gives the longest time that each agent has waited for an answer."""
        longest = Counter()
        while self.now < seconds:
            self.now += self.TICK
            for slot in list(self.state.slots):
                self.advance(slot)
            for agent in self.seconds:
                if agent not in self.calls:
                    owner, key = self.rng.choice(self.owners), self.rng.choice([A, A, B])
                    self.calls[agent] = Demand(owner, key, agent=agent, arrived=self.now)
                    self.state.waiting.append(self.calls[agent])
                longest[agent] = max(longest[agent], self.now - self.calls[agent].arrived)
            for call in scheduling.in_turn(self.state):
                self.obey(call, choose(self.state, call, self.now))
        return longest

    def advance(self, slot):
        call, spent = slot.holder, self.now - slot.since
        if call and not slot.ready:
            if spent >= self.LOAD:
                slot.ready, slot.since = True, self.now
        elif call and (call.cancelled or spent >= self.seconds.get(call.agent, 0)):
            slot.holder, slot.since = None, self.now
            if call.cancelled:
                call.cancelled = call.grew = False
                self.state.waiting.append(call)
            else:
                self.calls.pop(call.agent, None)
            self.end(scheduling.over_budget(self.state))

    def obey(self, call, choice):
        state = self.state
        if isinstance(choice, Wait):
            if choice.gives_way:
                choice.gives_way.cancelled, choice.gives_way.crowd = True, choice.crowd
            return
        if isinstance(choice, Take):
            slot = choice.slot
        else:
            self.end(choice.evicted)
            alike = [s for s in state.slots if s.owner.kind == call.owner.kind]
            assert len(alike) < (call.owner.limit or state.max_workers)
            used = sum(s.memory for s in state.slots)
            assert used < state.budget or len(alike) < scheduling.ALWAYS_ALLOWED
            state.slots.append(slot := Slot(call.owner, call.key, memory=10))
            if choice.spare:
                call.grew, slot.holder, slot.since = True, Demand(call.owner, call.key), self.now
                return
        assert (slot.holder, slot.owner, slot.key) == (None, call.owner, call.key)
        slot.holder, slot.since, state.served[call.agent] = call, self.now, self.now
        state.waiting.remove(call)

    def end(self, slots):
        for slot in slots:
            assert slot.holder is None
            self.state.slots.remove(slot)


@pytest.mark.parametrize("seed", range(20))
def test_limits_hold_and_no_call_starves(seed):
    simulation = Simulation(seed, slow_seconds=4)
    one_by_one = sum(seconds + 2 for seconds in simulation.seconds.values())
    assert max(simulation.run(150).values()) < one_by_one


@pytest.mark.parametrize("seed", range(12))
def test_quick_calls_pass_slow_ones_that_never_end(seed):
    longest = Simulation(seed, slow_seconds=1e9).run(60)
    assert max(longest["quick 0"], longest["quick 1"]) < 20
