"""Takes an agent's code into the plan, then tries to settle each new lemma without the agent."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import anyio

from lean_mcp.api.automation.proof_search import automate
from lean_mcp.api.counterexample import counterexample
from lean_mcp.api.fixes.rewrites import LineNote
from lean_mcp.api.states import Goal
from lean_mcp.api.try_tactics import Unreached
from lean_mcp.engine.results import Stopped, Unsupported
from lean_mcp.plans.elaborate import InnerSorry, check_code
from lean_mcp.plans.graph import Plan
from lean_mcp.plans.lift import isolated, lifted
from lean_mcp.plans.merge import PlanRefused, merged
from lean_mcp.plans.new_code import NewCode, only_new, read_code, stages, unlifted
from lean_mcp.plans.nodes import Node
from lean_mcp.plans.plan_session import CodeRefused, PlanSession, last_part

_LEMMAS_WORTH_OF_TIME = 8


@dataclass
class PlanChanges:
    declared: list[str] = field(default_factory=list)
    """What the code had that was new, in its order."""
    lifted: list[str] = field(default_factory=list)
    """The lemmas that the agent has not seen, as they were made from its `sorry`s."""
    isolated: list[LineNote] = field(default_factory=list)
    """The steps of a failed attempt that were taken out."""
    automatic: dict[str, str] = field(default_factory=dict)
    """The tactic that proved a lemma."""


class _PlanChanged(Exception):
    """Another agent changed what the code was checked against."""


async def take(
    session: PlanSession, goal: str | None, text: str, changes: PlanChanges, lift: bool = False
) -> None:
    """Raises `CodeRefused`. Of a file with several stages, the earlier ones are kept even then."""
    plan = session.store.load()
    node = plan.nodes.get(goal or "")
    unfinished = [plan.nodes[root].site for root in plan.roots if root not in plan.proofs]
    code = await read_code(
        session, plan, text, node, node.site if node else min(unfinished, default=0)
    )
    for number, (site, part) in enumerate(stages(session, code)):
        while True:
            plan = session.store.load()
            if number or site != code.site:
                code = await read_code(session, plan, text, node, site)
            new = only_new(
                session, plan, code, part, unlifted(session, plan, node) if lift else set()
            )
            with suppress(_PlanChanged):
                if lift:
                    await _take_attempt(session, plan, node, new, changes)
                else:
                    await _take_stage(session, plan, node, new, changes, lift)
                break


async def _take_attempt(
    session: PlanSession, plan: Plan, goal: Node | None, code: NewCode, changes: PlanChanges
) -> None:
    """Lifts the code's `sorry`s, and its failing steps. If that is refused, so is the code."""
    try:
        return await _take_stage(session, plan, goal, code, changes, lift=True)
    except (CodeRefused, Stopped) as error:
        if isinstance(error, CodeRefused) and not error.errors:
            raise
        refusal = error
    with suppress(Unsupported, Stopped, CodeRefused):
        text, notes = await isolated(session, plan, code)
        if notes:
            code = await read_code(session, plan, text, goal, code.site, code.imports)
            await _take_stage(session, plan, goal, code, changes, lift=True, attempt=True)
            changes.isolated += notes
            return None
    raise refusal


async def _take_stage(
    session: PlanSession,
    plan: Plan,
    goal: Node | None,
    code: NewCode,
    changes: PlanChanges,
    lift: bool,
    attempt: bool = False,
) -> None:
    if not code.declarations and not code.script.broken:
        return
    try:
        nodes = await check_code(session, plan, code)
    except InnerSorry as with_sorries:
        if not lift:
            raise
        text, made = await lifted(session, plan, code, with_sorries)
        code = await read_code(session, plan, text, goal, code.site, code.imports)
        try:
            nodes = await check_code(session, plan, code)
        except CodeRefused as refused:
            why = refused.summary
            raise CodeRefused(
                f"the lifted proof fails, so state the lemmas yourself: {why}"
            ) from None
        made = {node.name for node in nodes if last_part(node.name) in made}
        if not made.isdisjoint(session.store.load().nodes):
            raise _PlanChanged from None
        nodes = [node.model_copy(update={"lifted": node.name in made}) for node in nodes]
        nodes = _without_restatements(nodes, made)
        changes.lifted += made
    if attempt and not any(node.steps for node in nodes):
        raise CodeRefused("nothing of the attempt is left")
    now = _commit(session, plan, nodes)
    changes.declared += [node.name for node in nodes]
    for node in nodes:
        if node.steps or node.name in plan.roots:
            session.store.log(node.name, "proved" if node.name in now.proofs else "sketched")
    if any(plan.nodes[n.name].kind == "answer" for n in nodes if n.name in plan.nodes):
        await _retry(session, plan, now)


def _without_restatements(nodes: list[Node], made: set[str]) -> list[Node]:
    """A `sorry` that stands for all of its theorem makes no lemma: the theorem stays open."""
    shapes = {node.name: node.shape for node in nodes if node.name in made}
    same = {
        need: node.name
        for node in nodes
        for step in node.steps
        for need in step.needs
        if shapes.get(need) == node.shape and not step.members
    }
    return [
        node.model_copy(update={"steps": ()}) if node.name in same.values() else node
        for node in nodes
        if node.name not in same
    ]


def _commit(session: PlanSession, seen: Plan, nodes: Sequence[Node]) -> Plan:
    needs = {need for n in nodes for piece in (n.statement, *n.steps) for need in piece.needs}
    given = seen.in_order(needs & seen.nodes.keys())

    def change(plan: Plan) -> Plan:
        for name in given:
            if name not in plan.nodes or plan.nodes[name].assumed != seen.nodes[name].assumed:
                raise _PlanChanged
        return merged(plan, nodes, session.ws.settings.plan_depth, session.ws.settings.plan_chain)

    try:
        return session.store.change(change)
    except PlanRefused as refused:
        raise CodeRefused(str(refused)) from None


async def _retry(session: PlanSession, before: Plan, after: Plan) -> None:
    """A new answer has dropped the steps that rested on the old one. Many will still hold."""
    for name, node in before.nodes.items():
        for step in node.steps if node.kind == "lemma" else ():
            if step not in after.nodes[name].steps:
                imports = [f"import {module}" for module in step.imports]
                text = "\n".join([*imports, step.in_scope])
                try:
                    await take(session, name, text, PlanChanges())
                except CodeRefused as refused:
                    session.store.log(name, "failed", f"under the new answer: {refused.summary}")


async def settle(session: PlanSession, names: Sequence[str], changes: PlanChanges) -> None:
    """A counterexample search and then automation, for each of these that is an open leaf."""
    left = session.ws.settings.plan_seconds * _LEMMAS_WORTH_OF_TIME
    for number, name in enumerate(names):
        if (seconds := min(session.ws.settings.plan_seconds, left / (len(names) - number))) <= 0:
            return
        plan = session.store.load()
        if plan.children.get(name) == [] and plan.nodes[name].kind == "lemma":
            began = anyio.current_time()
            with suppress(Stopped, Unsupported, Unreached, CodeRefused):
                await _settle(session, plan, name, seconds, changes)
            left -= anyio.current_time() - began


async def _settle(
    session: PlanSession, plan: Plan, name: str, seconds: float, changes: PlanChanges
) -> None:
    ws, source = session.ws, session.goal_source(plan, name)
    values = await counterexample(ws, source, name, seconds=seconds / 3)
    if values is not None:
        reason = f"counterexample {values}" if values else "Lean proves its negation"

        def refute(now: Plan) -> Plan:
            same = all(
                need in now.nodes and now.nodes[need].assumed == plan.nodes[need].assumed
                for need in plan.in_order([name])
            )
            return now.changed(name, mark="false", reason=reason) if same else now

        session.store.change(refute)
        session.store.log(name, "false", reason)
        return
    goal = Goal(source, source.text.count("\n") + 1, 3)
    found = await automate(ws, source, goal, seconds * 2 / 3, thorough=False)
    if solved := found.solved:
        await take(session, name, f"by\n  {solved.paste}", PlanChanges())
        changes.automatic[name] = solved.tactic if "\n" not in solved.tactic else "automation"
