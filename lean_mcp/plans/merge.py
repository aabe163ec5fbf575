"""Adds checked declarations to a plan, or says why the plan cannot take them."""

from collections.abc import Sequence
from graphlib import CycleError

from lean_mcp.errors import LeanMcpError
from lean_mcp.plans.graph import Plan
from lean_mcp.plans.nodes import Node, Piece
from lean_mcp.plans.script import flat


class PlanRefused(LeanMcpError):
    """Its message is the reason."""


def merged(plan: Plan, nodes: Sequence[Node], max_depth: int, max_chain: int) -> Plan:
    before = plan
    for node in nodes:
        plan = _with_statement(plan, node)
    stepped: set[str] = set()
    for node in nodes:
        goal = plan.goal_of[node.name]
        for step in node.steps if node.kind == "lemma" else ():
            # `theorem goal := copy` adds nothing if the copy has just been given a step itself.
            idle = goal in plan.proofs or (goal in stepped and goal in plan.open_in(step))
            if step.members or not idle:
                plan = _with_step(plan, node, step)
                stepped.add(goal)
    try:
        depth, chain = plan.depth_and_chain
    except CycleError as cycle:
        path = " → ".join(reversed(cycle.args[1]))
        same = [f"{n.name} states {g}" for n in nodes if (g := plan.goal_of[n.name]) != n.name]
        raise PlanRefused("; ".join([f"a cycle: {path}", *same])) from None
    if depth > max_depth and depth > before.depth_and_chain[0]:
        raise PlanRefused(
            f"the plan would be {depth} sketches deep, and {max_depth} is the limit. Prove this "
            "goal outright, or prune a goal above it and split that one differently."
        )
    if chain > max_chain and chain > before.depth_and_chain[1]:
        raise PlanRefused(
            f"this would be {chain} sketches in a row with a single open lemma each, and "
            f"{max_chain} is the limit. Prove this goal outright, or split it in two."
        )
    return plan


def _with_statement(plan: Plan, node: Node) -> Plan:
    old = plan.nodes.get(node.name)
    bare = node.model_copy(update={"steps": ()})
    if old is None:
        earlier = [n for n in plan.nodes.values() if n.shape == node.shape and n.site < node.site]
        if earlier and node.shape and not node.steps:
            bare = node.model_copy(update={"steps": (node.restating(earlier[0].name),)})
        return plan.with_nodes(bare)
    if old.site > node.site:
        raise PlanRefused(
            f"{node.name} belongs to a later part of the problem. Choose another name."
        )
    if old.kind == "answer" and node.kind == "definition":
        return _with_answer(plan, old, node.statement)
    if old.shape and old.shape == node.shape:
        if old.site < node.site and node.steps:
            raise PlanRefused(
                f"{node.name} belongs to an earlier part of the problem. Give it as `goal`."
            )
        # Steps that cite it were checked against its brackets, which a shape leaves out.
        texts = {flat(node.statement.text), flat(old.statement.text)}
        if old.signature != node.signature and len(texts) > 1 and plan.roots != [old.name]:
            raise PlanRefused(
                f"state {old.name} with the binders that it has:\n{old.statement.text}"
            )
        return plan
    if old.kind == "definition" and old.mark and old.statement == node.statement:
        return plan.changed(old.name, mark=None, reason="")
    if old.root:
        raise PlanRefused(f"the statement of {old.name} is changed. It is:\n{old.statement.text}")
    idle = old.kind == "lemma" and not old.steps and plan.goal_of[old.name] not in plan.active
    if old.name in plan.dead or (idle and old.name not in plan.proofs):
        return plan.without(old.name).with_nodes(bare)
    free = "" if old.kind == "lemma" and old.name in plan.proofs else ", or prune that one first"
    raise PlanRefused(
        f"the plan has another {old.name}. Keep it unchanged, or choose a new name{free}:\n"
        f"{old.statement.text}"
    )


def _with_answer(plan: Plan, hole: Node, answer: Piece) -> Plan:
    """What was found under another answer no longer counts."""
    if hole.steps:
        affected = plan.stated_with([hole.name]).keys()
        for node in list(plan.nodes.values()):
            steps = tuple(step for step in node.steps if affected.isdisjoint(step.needs))
            mark = None if node.name in affected and node.mark == "false" else node.mark
            if (steps, mark) != (node.steps, node.mark):
                plan = plan.changed(node.name, steps=steps, mark=mark)
    return plan.changed(hole.name, steps=(answer,)).without_cycles()


def _with_step(plan: Plan, node: Node, step: Piece) -> Plan:
    goal = plan.goal_of[node.name]
    if plan.nodes[goal].mark == "pruned":
        plan = plan.changed(goal, mark=None, reason="")
    for name in (node.name, *step.needs):
        if name in plan.dead:
            state, reason = plan.dead[name]
            raise PlanRefused(f"{name} is {state}: {reason}")
    step = step.model_copy(update={"waits": len(plan.open_in(step))})
    steps = [old for old in plan.nodes[node.name].steps if old.text != step.text]
    return plan.changed(node.name, steps=(*steps, step)).changed(goal, holder="", held_until=0)
