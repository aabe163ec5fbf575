"""A best-first search for a proof of one goal, within one time budget.

Each goal on the way has ideas, and each idea a cost. The cheapest ideas of a goal are raced on the
free cores. An idea that leaves a few goals open makes goals of those. A proof counts only once it
has been compiled in its place, like any tactic that `lean_try` is given.
"""

import heapq
import itertools
import logging
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import anyio

from lean_mcp.api.automation.arithmetic import arithmetic_ideas
from lean_mcp.api.automation.goal_tree import GoalNode, GoalSplit, best_split
from lean_mcp.api.automation.ideas import FoundProof, Idea, Tactic, bulleted, closing
from lean_mcp.api.automation.polish import polished
from lean_mcp.api.automation.premises import SEARCHING, find_premises, premise_ideas
from lean_mcp.api.automation.shape import QUICK, Shape, normal_form, structural_ideas
from lean_mcp.api.counterexample import Sought, counterexample_to_goal
from lean_mcp.api.race import race
from lean_mcp.api.states import Goal
from lean_mcp.api.try_tactics import Attempt, attempt_tactic
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.goal_facts import ReadGoal
from lean_mcp.engine.operations.racing import Entrant, Finish, Move, RaceTactics
from lean_mcp.engine.operations.request import WorkerFailure
from lean_mcp.engine.operations.trying import Tried, TrySteps
from lean_mcp.engine.results import Stopped, Unsupported
from lean_mcp.engine.source import Source
from lean_mcp.project.header import name_parts

logger = logging.getLogger(__name__)

_BATCH_SPREAD = 0.5
_MOST_OPEN = 4
_MOST_COST = 12
_PREMISES_COST = 1.1
_RETRY_COST = 3.5
_GUESS_SECONDS = 0.05
_MOST_HEARTBEATS = 150_000
_BV_DECIDE = Tactic("bv_decide", heartbeats=50_000)


@dataclass(frozen=True)
class Automated:
    solved: Attempt | None = None
    progress: list[Attempt] = field(default_factory=list)
    """Ways to split the goal that closed some of its parts. No part is false unless the goal is."""
    sought: Sought = field(default_factory=Sought)
    tried: list[str] = field(default_factory=list)
    timed_out: bool = False
    """The time ran out before the ideas did."""

    @property
    def attempts(self) -> list[Attempt]:
        if self.solved:
            return [self.solved]
        return self.progress or [Attempt("automation", "timeout" if self.timed_out else "failed")]


_Task = Idea | Callable[[], Awaitable[None]]


async def automate(
    ws: Workspace, source: Source, goal: Goal, seconds: float, *, thorough: bool = True
) -> Automated:
    """Unless `thorough`, it looks for no counterexample, and runs no `exact?`.

    Getting to the goal is not on the budget. If that fails, it raises as `try_tactics` does.
    The goals of a state are searched one after another.
    """
    await attempt_tactic(ws, source, goal, "skip", ws.settings.tactic_timeout)
    with suppress(Unsupported):
        await ws.engine.prepare(RaceTactics, ReadGoal)
    deadline = anyio.current_time() + seconds
    several, before = await _has_several_goals(ws, source, goal), Attempt("", "failed")
    while True:
        search = _Search(ws, source, goal, deadline - anyio.current_time(), thorough, several)
        try:
            await search.run()
        except Unsupported:
            await search.run_one_by_one()
        found = await search.result()
        if not (step := found.solved):
            return replace(found, progress=found.progress or [before] * bool(before.tactic))
        before = replace(step, tactic=f"{before.tactic}\n{step.tactic}".strip())
        if not step.goals:
            return replace(found, solved=before)
        goal = replace(goal, steps=(*goal.steps, step.tactic))


async def _has_several_goals(ws: Workspace, source: Source, goal: Goal) -> bool:
    if not goal.steps:
        return False
    reply = await ws.engine.call(TrySteps(goal.line, goal.column, (*goal.steps, "skip")), source)
    return isinstance(reply, Tried) and len(reply.goals) > 1


class _Search:
    """For the first goal. Among `several`, its proof is a bullet that may leave the others."""

    def __init__(
        self,
        ws: Workspace,
        source: Source,
        goal: Goal,
        seconds: float,
        thorough: bool,
        several: bool,
    ) -> None:
        self._ws, self._source, self._goal, self._seconds = ws, source, goal, seconds
        self._thorough, self._several = thorough, several
        self._deadline = anyio.current_time() + seconds
        self._queue: list[tuple[float, int, GoalNode, _Task]] = []
        self._order = itertools.count()
        self._seen: set[tuple[str, ...]] = set()
        self._splits: list[GoalSplit] = []
        self._tried: dict[str, None] = {}
        self._solved: Attempt | None = None
        self._refused: list[Attempt] = []
        self._sought = Sought()
        self._root = GoalNode(())
        self._offer(self._root, QUICK)
        self._add(self._root, 0.01, partial(self._read, self._root))
        # Each of these runs at its cost, or after its share of the time if that comes first.
        self._turns = [(2.4, 0.25, self._refute), (4.5, 0.6, self._search_library)] * thorough

    def _add(self, node: GoalNode, cost: float, task: _Task) -> None:
        if node.cost + cost < _MOST_COST:
            heapq.heappush(self._queue, (node.cost + cost, next(self._order), node, task))

    def _offer(self, node: GoalNode, ideas: Iterable[Idea], cost: float = 0) -> None:
        for idea in ideas:
            key = "\0".join(tactic.text for tactic in (idea.opener, *idea.closers))
            if key not in node.tried or (idea.follow is not None and not idea.closers):
                node.tried.add(key)
                self._add(node, cost + idea.cost, idea)

    @property
    def _left(self) -> float:
        return self._deadline - anyio.current_time()

    @property
    def _settled(self) -> bool:
        refuted = self._sought.refuted
        return bool(self._solved or (refuted and not refuted.assumed))

    def _at(self, node: GoalNode) -> Goal:
        return replace(self._goal, steps=(*self._goal.steps, *node.steps))

    async def run(self) -> None:
        while (self._queue or self._turns) and self._left > 0 and not self._settled:
            cost, node, task = self._next()
            if not node.needed:
                continue
            # A tactic that brings Lean down costs the worker, and the search goes on.
            with suppress(Stopped):
                if isinstance(task, Idea):
                    await self._race(node, [(cost, task), *self._take(node, cost + _BATCH_SPREAD)])
                else:
                    # A goal can be too large to read.
                    with anyio.CancelScope(deadline=self._deadline), suppress(WorkerFailure):
                        await task()

    def _next(self) -> tuple[float, GoalNode, _Task]:
        for cost, share, task in self._turns[:1]:
            late = self._left < (1 - share) * self._seconds
            if late or not self._queue or cost <= self._queue[0][0]:
                del self._turns[0]
                return cost, self._root, task
        cost, _, node, queued = heapq.heappop(self._queue)
        return cost, node, queued

    def _take(self, node: GoalNode, most: float) -> list[tuple[float, Idea]]:
        """Takes the node's ideas up to a cost out of the queue, as far as no other work is due."""
        taken, passed = [], []
        while self._queue and self._queue[0][0] <= most:
            cost, _, owner, task = entry = heapq.heappop(self._queue)
            if owner is node and isinstance(task, Idea):
                taken.append((cost, task))
            else:
                passed.append(entry)
        for entry in passed:
            heapq.heappush(self._queue, entry)
        return taken

    async def run_one_by_one(self) -> None:
        """For an engine that cannot race tactics or read a goal."""
        if self._thorough:
            await self._refute()
        more = ("tauto", "nlinarith", "field_simp; ring1", "aesop", SEARCHING)
        for text in [*(idea.opener.text for idea in QUICK), *more[: 4 + self._thorough]]:
            if not self._settled and self._left > 0:
                await self._confirm(text, max(self._left, self._seconds / 2))
                if self._refused[-1:] and self._refused[-1].parsed:
                    self._tried[text] = None

    async def _race(self, node: GoalNode, batch: Sequence[tuple[float, Idea]]) -> None:
        entrants = [idea.entrant for _, idea in batch]
        finishes = await race(self._ws, self._source, self._at(node), entrants, self._left)
        won = any(finish and finish.won for finish in finishes)
        for (cost, idea), finish in zip(batch, finishes, strict=True):
            logger.debug("%.1f %s %r: %s", cost, node.steps, idea.opener.text, finish)
            if finish is None:
                if won:  # The winner may yet be refused.
                    self._add(node, cost - node.cost, idea)
            elif node.needed and not self._solved:
                await self._learn(node, idea, cost, finish)

    async def _learn(self, node: GoalNode, idea: Idea, cost: float, finish: Finish) -> None:
        opener = finish.opener
        if opener.parsed and node.split is None and (idea.kind or idea in QUICK):
            self._tried[idea.kind or idea.opener.head] = None
        if opener.exhausted and (more := idea.opener.heartbeats * 6) <= _MOST_HEARTBEATS:
            patient = replace(idea, opener=replace(idea.opener, heartbeats=more))
            self._add(node, cost - node.cost + _RETRY_COST, patient)
        if opener.error is not None or finish.idle:
            return
        parts = [
            FoundProof(idea.closers[len(goal.tried) - 1], cites=frozenset(goal.tried[-1].cites))
            if goal.closed
            else None
            for goal in finish.goals
        ]
        left = tuple(re.sub(r"^case .*\n", "", g.text) for g in finish.goals if not g.closed)
        if not left:
            await self._prove(
                node, FoundProof(idea.opener, (*filter(None, parts),), frozenset(opener.cites))
            )
        elif idea.follow is not None and len(left) <= _MOST_OPEN and left not in self._seen:
            self._seen.add(left)
            tried = [{c.text for c in idea.closers[: len(g.tried)]} for g in finish.goals]
            if idea.opener.head.startswith("obtain") and not idea.closers:
                tried = [{quick.opener.text for quick in QUICK}]  # They see through `∧` and `∃`.
            price = idea.follow + (len(left) - 1) / 2 - any(parts) / 3
            self._splits.append(split := GoalSplit(node, idea, parts, tried, cost + price))
            self._open_next(split)

    def _open_next(self, split: GoalSplit) -> None:
        index, node, text = split.parts.index(None), split.node, split.idea.opener.text
        steps = (*node.steps, text, *[f"rotate_left {index}"][:index])
        inductions = node.inductions + ("induction" in text.split()[0])
        child = GoalNode(steps, split.cost, split, split.tried[index], inductions)
        self._add(child, 0, partial(self._read, child))

    async def _read(self, node: GoalNode) -> None:
        goal = self._at(node)
        if node.split and not node.split.safe and self._ws.settings.check_seconds:
            sought = await counterexample_to_goal(self._ws, self._source, goal, _GUESS_SECONDS)
            if sought.refuted:
                return
        request = ReadGoal(goal.line, goal.column, (*goal.steps, "skip"), await self._own_roots())
        facts = (await self._ws.engine.call(request, self._source)).found
        if facts is None:
            return
        if not facts.proposition:
            if node is self._root:  # `exact?` would take any value of the type.
                self._turns.clear()
                self._offer(node, closing(0, "infer_instance"))
            return
        for word, names in (("rename_i", facts.renamed), ("intro", facts.introduced)):
            if names:
                idea = Idea(0, Tactic(f"{word} {' '.join(names)}"), safe=True)
                split = GoalSplit(node, idea, [None], [], node.cost)
                steps = (*node.steps, idea.opener.text)
                tried = node.tried if word == "rename_i" else {"grind", "omega"} & node.tried
                node = GoalNode(steps, node.cost, split, tried, node.inductions)
        shape = Shape(facts)
        ideas = [*QUICK, *structural_ideas(shape, inductions=node.inductions)]
        ideas += arithmetic_ideas(shape)
        if self._ws.settings.allow_bv_decide and shape.has_bit_vectors:
            ideas += closing(0.6, _BV_DECIDE)
        later = 0
        if first := normal_form(shape):
            self._offer(node, [first])
            later = 3
        self._offer(node, ideas, later)

        async def add_premises() -> None:
            premises = await find_premises(self._ws, self._source, self._at(node), shape)
            self._offer(node, premise_ideas(shape, premises, ideas), cost)

        cost = later + _PREMISES_COST + 2 * (not shape.own and shape.ordered_field)
        self._add(node, cost, add_premises)

    async def _own_roots(self) -> list[str]:
        project = self._ws.project
        header = await self._ws.engine.header(self._source.text)
        files = {found.module: project.source_of(found.module) for found in header.imports}
        return [
            name_parts(m)[0] for m, file in files.items() if file and project.layout.is_own(file)
        ]

    async def _refute(self) -> None:
        if seconds := min(self._ws.settings.check_seconds, self._seconds / 6):
            self._sought = await counterexample_to_goal(self._ws, self._source, self._goal, seconds)
            if self._sought.refuted:  # Only a false lemma among its hypotheses could prove it now.
                self._deadline = min(self._deadline, anyio.current_time() + self._seconds / 5)

    async def _search_library(self) -> None:
        """Its first use builds an index, and a build that is cut short goes on next time."""
        entrant = Entrant(Move(SEARCHING, 30_000))
        with anyio.move_on_after(self._left / 2):
            [finish] = await race(self._ws, self._source, self._goal, [entrant], self._left)
            self._tried[SEARCHING] = None
            if finish and finish.won and finish.opener.suggestion:
                self._offer(self._root, closing(0, finish.opener.suggestion))

    async def _prove(self, node: GoalNode, proof: FoundProof) -> None:
        if (split := node.split) is None:
            better = await polished(self._ws, self._source, self._goal, proof, self._seconds)
            for text in dict.fromkeys([better.text, proof.text]):
                if not self._solved:
                    await self._confirm(text, max(self._left, self._seconds / 2))
            return
        index = split.parts.index(None)
        split.parts[index], node.solved = proof, True
        if None in split.parts:
            split.cost = min(split.cost, self._queue[0][0] if self._queue else 0) - 1
            self._open_next(split)
            return
        await self._prove(split.node, FoundProof(split.idea.opener, (*filter(None, split.parts),)))
        if not (self._solved or split.node.solved):  # The proof was refused.
            split.parts[index], node.solved = None, False

    async def _confirm(self, text: str, seconds: float) -> None:
        text = bulleted(text) if self._several else text
        attempt = await attempt_tactic(self._ws, self._source, self._goal, text, seconds)
        if attempt.outcome == "solved" or (self._several and attempt.goals):
            self._solved = attempt
        else:
            self._refused.append(attempt)

    async def result(self) -> Automated:
        if self._settled:
            return Automated(self._solved, sought=self._sought, tried=[*self._tried])
        # These close the goal, but rest on a theorem that is not proved.
        progress = [a for a in self._refused if a.outcome == "progress" and not a.goals][:1]
        if not self._several and (text := best_split(self._splits)):
            seconds = self._seconds / 4
            with suppress(Stopped):
                attempt = await attempt_tactic(self._ws, self._source, self._goal, text, seconds)
                progress += [attempt] * (attempt.outcome == "progress")
        return Automated(None, progress, self._sought, [*self._tried], self._left <= 0)
