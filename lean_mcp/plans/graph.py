"""A proof plan: an AND-OR graph of goals. Nothing here runs Lean or touches the store.

A goal is proved if any of its steps is, and a step is proved if all that it needs is. Only the
nodes are stored. What is proved, dead or open is derived from them, so it cannot go out of step.
"""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Literal, TypeVar

from lean_mcp.plans.nodes import Node, Piece

T = TypeVar("T")
GoalState = Literal["proved", "open", "false", "pruned"]


def reachable(starts: Iterable[T], step: Callable[[T], Iterable[T]]) -> dict[T, None]:
    """The starts and all that follows from them, as a set with a repeatable order."""
    reached = dict.fromkeys(starts)
    pending = list(reached)
    while pending:
        new = [name for name in step(pending.pop()) if name not in reached]
        reached.update(dict.fromkeys(new))
        pending += new
    return reached


def _proved(options: list[tuple[str, Piece]]) -> dict[str, Piece]:
    """The first option of each name that has all it needs, after those."""
    missing = [set(piece.needs) for _, piece in options]
    waiting = defaultdict(list)
    for i, needs in enumerate(missing):
        for need in needs:
            waiting[need].append(i)
    ready = [i for i, needs in enumerate(missing) if not needs]
    proofs: dict[str, Piece] = {}
    while ready:
        first, piece = options[heapq.heappop(ready)]
        names = piece.members or (first,)
        for name in names if proofs.keys().isdisjoint(names) else ():
            proofs[name] = piece
            for i in waiting[name]:
                missing[i].discard(name)
                if not missing[i]:
                    heapq.heappush(ready, i)
    return proofs


class Plan:
    """Never changed: a change makes a new one. `nodes` are in the order of their arrival."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes: Mapping[str, Node] = {node.name: node for node in nodes}
        self.roots = [node.name for node in self.nodes.values() if node.root]

    def with_nodes(self, *nodes: Node) -> "Plan":
        return Plan([*self.nodes.values(), *nodes])

    def changed(self, name: str, **fields: object) -> "Plan":
        return self.with_nodes(self.nodes[name].model_copy(update=fields))

    @cached_property
    def goal_of(self) -> dict[str, str]:
        """Lemmas of one shape are one goal, which has the name of the first."""
        first: dict[tuple[int, str], str] = {}
        return {
            name: first.setdefault((node.site, node.shape or name), name)
            for name, node in self.nodes.items()
        }

    @cached_property
    def proofs(self) -> dict[str, Piece]:
        """The text of each proved node, after those that it needs."""
        options: list[tuple[str, Piece]] = []
        for name, node in self.nodes.items():
            whole = node.kind == "definition" and not node.mark
            options += [(name, piece) for piece in ((node.statement,) if whole else node.steps)]
            if (goal := self.goal_of[name]) != name:
                options += [(name, node.restating(goal)), (goal, self.nodes[goal].restating(name))]
        options = [(name, piece) for name, piece in options if self._is_whole(piece)]
        proofs = _proved(options)
        # A file declares a theorem once, so a block is of use only in place of its members' proofs.
        for block in [piece for _, piece in options if piece.members]:
            rest = [(n, p) for n, p in options if n not in block.members or p.text == block.text]
            if (more := _proved(rest)).keys() > proofs.keys():
                options, proofs = rest, more
        return proofs

    @cached_property
    def disproofs(self) -> dict[str, str]:
        """For a goal, the proved lemma that is its negation."""
        found = {self.nodes[name].negates: name for name in self.proofs if self.nodes[name].negates}
        return {name: found[node.shape] for name, node in self.nodes.items() if node.shape in found}

    @cached_property
    def dead(self) -> dict[str, tuple[GoalState, str]]:
        """What is false or pruned, and why."""
        dead: dict[str, tuple[GoalState, str]] = {}
        marked = [name for name, goal in self.goal_of.items() if self.nodes[goal].mark]
        for name in self.in_order(self.stated_with([*marked, *self.disproofs])):
            goal = self.nodes[self.goal_of[name]]
            if name in self.proofs:
                continue
            if name in self.disproofs:
                dead[name] = ("false", f"disproved by {self.disproofs[name]}")
            elif goal.mark:
                dead[name] = (goal.mark, goal.reason)
            elif lost := [need for need in self.nodes[name].statement.needs if need in dead]:
                dead[name] = ("pruned", f"it is stated with {lost[0]}")
        return dead

    def state(self, name: str) -> GoalState:
        return "proved" if name in self.proofs else self.dead.get(name, ("open", ""))[0]

    def is_live(self, step: Piece) -> bool:
        return self._is_whole(step) and not any(need in self.dead for need in step.needs)

    def _is_whole(self, step: Piece) -> bool:
        """A block ends for all its members once it is taken from one."""
        return all(
            name in self.nodes and any(own.text == step.text for own in self.nodes[name].steps)
            for name in step.members
        )

    def goals_in(self, needs: Iterable[str]) -> list[str]:
        """The goals among these nodes and behind the definitions among them."""

        def behind(name: str) -> Iterable[str]:
            node = self.nodes[name]
            return node.statement.needs if node.kind == "definition" else ()

        found = (n for n in reachable(needs, behind) if self.nodes[n].kind != "definition")
        return list(dict.fromkeys(self.goal_of[name] for name in found))

    @cached_property
    def steps(self) -> dict[str, list[Piece]]:
        """Each goal's steps, under any of its names."""
        steps: dict[str, list[Piece]] = defaultdict(list)
        for name, node in self.nodes.items():
            if node.kind != "definition":
                steps[self.goal_of[name]] += node.steps
        return dict(steps)

    def open_in(self, step: Piece) -> list[str]:
        return [goal for goal in self.goals_in(step.needs) if goal not in self.proofs]

    @cached_property
    def children(self) -> dict[str, list[str]]:
        """For each open goal, the open goals that its live sketches need."""
        return {
            goal: list(dict.fromkeys(g for s in steps if self.is_live(s) for g in self.open_in(s)))
            for goal, steps in self.steps.items()
            if self.state(goal) == "open"
        }

    @cached_property
    def active(self) -> dict[str, None]:
        """The open goals that a root is waiting for."""
        roots = [goal for goal in self.goals_in(self.roots) if goal in self.children]
        return reachable(roots, lambda goal: self.children.get(goal, ()))

    @cached_property
    def leaves(self) -> dict[str, int]:
        """The active goals with no live sketch, and how many goals wait for each. Most first."""
        above: dict[str, set[str]] = defaultdict(set)
        for goal in reversed(self._bottom_up):
            for child in self.children[goal] if goal in self.active else ():
                above[child] |= {goal, *above[goal]}
        leaves = [goal for goal in self.children if goal in self.active and not self.children[goal]]
        return {goal: len(above[goal]) for goal in sorted(leaves, key=lambda g: -len(above[g]))}

    @cached_property
    def depth_and_chain(self) -> tuple[int, int]:
        """The most sketches on a path, and the most in a row with one open goal each.

        Raises `graphlib.CycleError` if a goal needs itself.
        """
        depth: dict[str, int] = defaultdict(int)
        chain: dict[str, int] = defaultdict(int)
        for goal in filter(self.children.get, self._bottom_up):
            for step in filter(self.is_live, self.steps[goal]):
                for child in self.open_in(step):
                    depth[goal] = max(depth[goal], depth[child] + 1)
                    chain[goal] = max(chain[goal], chain[child] + 1 if step.waits == 1 else 0)
        return max(depth.values(), default=0), max(chain.values(), default=0)

    @cached_property
    def _bottom_up(self) -> list[str]:
        return list(TopologicalSorter(self.children).static_order())

    def without_cycles(self) -> "Plan":
        """Drops each step that cites a goal above it, which was proved and is open again."""
        plan = self
        while True:
            try:
                _ = plan._bottom_up
            except CycleError as error:
                cycle, depths = error.args[1], list(plan.active)
                edges = itertools.pairwise(cycle)
                above, goal = min(edges, key=lambda edge: [*depths, edge[0]].index(edge[0]))
                for name in [name for name in plan.nodes if plan.goal_of[name] == goal]:
                    steps = (s for s in plan.nodes[name].steps if above not in plan.open_in(s))
                    plan = plan.changed(name, steps=tuple(steps))
            else:
                return plan

    @property
    def closed(self) -> bool:
        """Every root is proved or disproved. One that is false for an answer wants another."""
        answered = self.stated_with(r for r in self.roots if self.nodes[r].kind == "answer")
        settled = self.proofs.keys() | (self.disproofs.keys() - answered.keys())
        return settled.issuperset(self.roots)

    def in_order(self, names: Iterable[str]) -> list[str]:
        """These nodes and all that it takes to state them, each after what it needs."""
        needs = {n: self._to_state(n) for n in reachable(names, self._to_state)}
        return list(TopologicalSorter(needs).static_order())

    def stated_with(self, names: Iterable[str]) -> dict[str, None]:
        """These names, and the nodes that cannot be stated without one."""
        return reachable(names, lambda name: self._users.get(name, ()))

    @cached_property
    def _users(self) -> dict[str, list[str]]:
        users = defaultdict(list)
        for name in self.nodes:
            for need in self._to_state(name):
                users[need].append(name)
        return users

    def _to_state(self, name: str) -> tuple[str, ...]:
        node = self.nodes[name]
        return (node.assumed if node.kind == "answer" else node.statement).needs

    def without(self, name: str) -> "Plan":
        """Less a node, what is stated with it, and the steps that need any of those."""
        gone = self.stated_with([name]).keys()
        return Plan(
            node.model_copy(
                update={"steps": tuple(s for s in node.steps if gone.isdisjoint(s.needs))}
            )
            for node in self.nodes.values()
            if node.name not in gone or node.root
        )

    def assembly(self) -> dict[str, Piece]:
        """The pieces of a closed plan's file, in order."""
        wanted, extra = [], {}
        for root in self.roots:
            wanted.append(root if root in self.proofs else self.disproofs[root])
            if wanted[-1] not in (root, name := f"{root}.disproof"):
                text = f"theorem _root_.{name} : type_of% @{wanted[-1]} := @{wanted[-1]}"
                extra[root] = Piece(text=text)
        needed = reachable(wanted, lambda name: self.proofs[name].needs)
        return {name: piece for name, piece in self.proofs.items() if name in needed} | extra
