"""Ideas from the theorems of the file, the project and the libraries that speak of a goal."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from lean_mcp.api.automation.ideas import Argument, Idea, Tactic, closing, named
from lean_mcp.api.automation.shape import LOGIC, Shape
from lean_mcp.api.states import Goal
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.goal_facts import FitPremises, FittedPremise
from lean_mcp.engine.operations.searching import ShapeGoal
from lean_mcp.engine.results import Unsupported
from lean_mcp.engine.source import Source

_FROM_INDEX = 120
_KEPT = 30
SEARCHING = "exact?"
"""As the step that is only parsed, it makes the worker bring every theorem above into scope."""


async def find_premises(
    ws: Workspace, source: Source, goal: Goal, shape: Shape
) -> list[FittedPremise]:
    """The likeliest first."""
    imported: list[str] = []
    with suppress(Unsupported):
        catalog = await (await ws.searchers.local()).catalog_at_hand(source)
        from lean_mcp.search.rank.goal import goal_candidates  # It imports numpy.

        outline = ShapeGoal(goal.line, goal.column, (*goal.steps, "skip"))
        if catalog.indexes and (found := (await ws.engine.call(outline, source)).found):
            imported = goal_candidates(catalog, found, "", _FROM_INDEX)
    near = {*shape.facts.constants} - LOGIC
    behind = {definition.full for definition in shape.own} - near
    steps = (*goal.steps, SEARCHING)
    request = FitPremises(goal.line, goal.column, steps, sorted(near | behind), imported)
    return _ranked((await ws.engine.call(request, source)).found or [], near, behind)[:_KEPT]


def _ranked(premises: list[FittedPremise], near: set[str], behind: set[str]) -> list[FittedPremise]:
    # A conclusion such as `a = b` fits every equation, and makes `simp` loop.
    premises = [premise for premise in premises if not LOGIC.issuperset(premise.concludes)]
    counts = Counter(topic for premise in premises for topic in premise.topics)

    def weight(topics: set[str]) -> float:
        return sum(math.log(1 + (len(premises) + 1) / counts[topic]) for topic in topics)

    def score(premise: FittedPremise) -> float:
        topics = {*premise.topics} - LOGIC
        shared = weight(topics & near) + weight(topics & behind) / 2
        fit = shared / (shared + weight(topics - near - behind) / 2 + 1)
        recent = 0 if premise.distance is None else 0.15 + 0.3 / (1 + premise.distance / 3)
        matches = max(0.6 * premise.applies, 0.5 * premise.rewrites, 0.15 * premise.backwards)
        return fit + recent + matches

    return sorted(premises, key=score, reverse=True)


def _listed(premises: Sequence[FittedPremise]) -> tuple[Argument, ...]:
    return tuple(Argument(premise.name, premise.full) for premise in premises)


def premise_ideas(
    shape: Shape, premises: list[FittedPremise], others: Sequence[Idea]
) -> Iterator[Idea]:
    """`others` are the goal's ideas so far. The best of those get premises for their closers."""
    for idea in _premise_ideas(shape, premises, others) if premises else ():
        yield replace(idea, kind="premises")


def _premise_ideas(
    shape: Shape, premises: list[FittedPremise], others: Sequence[Idea]
) -> Iterator[Idea]:
    rules = [p for p in premises if not p.simp and (p.equation or p.rewrites)]
    # With `+lax`, `grind` passes over a lemma for which it finds no pattern.
    grind = replace(shape.grind, head="grind +lax", heartbeats=8000)
    simp = Tactic("simp", named(["*"] if shape.hypotheses else []), heartbeats=700)
    for rank, count in enumerate((4, 12, _KEPT)):
        yield from closing(0.3 + rank * 0.8, grind.using(_listed(premises[:count])))
        yield from closing(0.2 + rank * 0.5, simp.using(_listed(rules[: count * 2 // 3 + 1])))
    yield from closing(0.8, replace(shape.simp_all, heartbeats=1500).using(_listed(rules[:5])))
    for rank, premise in enumerate([p for p in premises if p.applies][:6]):
        closers = (Tactic("assumption"), *shape.closers)
        yield from closing(rank / 5, Tactic(f"exact {premise.name}", heartbeats=200))
        yield Idea(rank / 3, Tactic(f"apply {premise.name}", heartbeats=500), closers, 1.5)
    for rank, premise in enumerate([p for p in rules if p.rewrites][:10]):
        once = Tactic("simp", (*simp.arguments, *_listed([premise])), heartbeats=1000)
        yield Idea(0.2 + rank / 5, once, (), 1.2, safe=True)
        if premise.equation:
            yield shape.opening(1 + rank / 3, f"rw [{premise.name}]", 1.5)
    for rank, premise in enumerate([p for p in premises if p.backwards and p.equation][:6]):
        yield shape.opening(1.5 + rank / 3, f"rw [← {premise.name}]", 1.5)
        turned = Argument(f"← {premise.name}", premise.full)
        yield Idea(1 + rank / 4, replace(shape.simp, heartbeats=500).using([turned]), (), 1.5, True)
    for rank, premise in enumerate(premises[:6]):
        yield from closing(1.5 + rank / 5, Tactic(f"simpa using {premise.name} ..", heartbeats=500))
    yield from closing(2.5, Tactic("aesop (add unsafe", _listed(premises[:6]), ")", 8000))
    informed = (shape.simp_all.using(_listed(rules[:4])), grind.using(_listed(premises[:10])))
    opening = [idea for idea in others if idea.safe and idea.closers == shape.closers]
    for rank, idea in enumerate(sorted(opening, key=lambda idea: idea.cost)[:4]):
        yield Idea(1.2 + rank / 3, idea.opener, (shape.simp_all, *informed))
