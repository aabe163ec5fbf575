"""The graph's rules, on random plans, against their definitions."""

import random
from contextlib import closing

import pytest

from lean_mcp.plans.graph import Plan
from lean_mcp.plans.merge import PlanRefused, merged
from lean_mcp.plans.nodes import Node, Piece
from lean_mcp.plans.plan_store import PlanStore
from lean_mcp.store.database import Store


def lemma(name, shape, needs=None, root=False):
    steps = () if needs is None else (Piece(text=f"{name} {needs}", needs=tuple(needs)),)
    statement = Piece(text=name)
    return Node(name=name, kind="lemma", statement=statement, steps=steps, shape=shape, root=root)


def provable(plan):
    shapes = set()
    for _ in plan.nodes:
        for node in plan.nodes.values():
            if any(all(plan.nodes[n].shape in shapes for n in step.needs) for step in node.steps):
                shapes.add(node.shape)
    return {name for name, node in plan.nodes.items() if node.shape in shapes}


@pytest.mark.parametrize("seed", range(30))
def test_a_random_plan_keeps_its_limits_and_assembles_in_order(seed):
    rng = random.Random(seed)
    plan = Plan([lemma("root", "root", root=True)])
    while not plan.closed:
        assert plan.leaves, "an open plan always has something to prove"
        goal = plan.nodes[rng.choice(list(plan.active))]
        count = len(plan.nodes)
        new = [lemma(f"g{count + i}", str(rng.randrange(12))) for i in range(rng.randrange(3))]
        needs = [*(node.name for node in new), *rng.sample(list(plan.nodes), rng.randrange(2))]
        try:
            plan = merged(plan, [*new, lemma(goal.name, goal.shape, needs)], 4, 2)
        except PlanRefused:
            continue
        depth, chain = plan.depth_and_chain
        assert depth <= 4 and chain <= 2
        assert set(plan.proofs) == provable(plan)
    earlier = set()
    for name, piece in plan.assembly().items():
        assert earlier.issuperset(piece.needs)
        earlier.add(name)
    assert "root" in earlier


def test_a_goal_that_opens_again_leaves_no_cycle(tmp_path):
    plan = Plan([lemma("root", "root", root=True)])
    for nodes in (
        [lemma("a", "a"), lemma("x", "x"), lemma("root", "root", ["a", "x"])],
        [lemma("b", "b"), lemma("a", "a", ["b"])],
        [lemma("a", "a", [])],
        [lemma("b", "b", ["a"])],
    ):
        plan = merged(plan, nodes, 4, 2)
    with closing(Store(tmp_path / "s")) as store:
        plans = PlanStore(store, "p")
        plans.change(lambda _: plan)
        plans.change(lambda now: now.changed("a", steps=now.nodes["a"].steps[:1]))
        assert plans.load().leaves == {"b": 2, "x": 1}
