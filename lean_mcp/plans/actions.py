"""`lean_plan`: shows a problem's plan or one goal, takes a proof or a sketch, or acts on a goal.

A plan's word that a lemma is proved rests on a worker. SOLVED is only ever the judge's.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.results import Stopped
from lean_mcp.errors import LeanMcpError
from lean_mcp.plans import rejected
from lean_mcp.plans.assemble import Assembled, finish
from lean_mcp.plans.graph import Plan
from lean_mcp.plans.plan_session import CodeRefused, PlanSession, usable
from lean_mcp.plans.plan_store import PlanAttempt, PlanStore
from lean_mcp.plans.script import flat
from lean_mcp.plans.steps import PlanChanges, settle, take
from lean_mcp.problems import statements
from lean_mcp.problems.judging import Unjudged
from lean_mcp.problems.notes import notes
from lean_mcp.problems.renewal import renewed
from lean_mcp.problems.standing import standing
from safeverify.problem import InvalidProblem
from safeverify.verdict import Status

Action = Literal["add", "lift", "prune", "claim", "release"]

_LEMMAS_IN_A_STATE = 20
_LONGEST_REASON = 400


@dataclass(frozen=True)
class GoalView:
    """One goal, for an agent who is to work on it."""

    goal: str
    lemmas: list[str]
    """The proved lemmas that it may cite, the likeliest first."""
    state: str | None
    """For `lean_try`."""


@dataclass(frozen=True)
class Planned:
    plan: Plan
    before: Plan
    """The plan when the call began."""
    working_file: str
    verdict: Status | None = None
    """On the working file, if it passes and a submission has."""
    lapsed: tuple[str, ...] = ()
    """Lines on an earlier verdict that does not hold, and on what has changed."""
    failures: list[PlanAttempt] = field(default_factory=list)
    """Only for the outline and for a view."""
    changes: PlanChanges | None = None
    """None for a call that only looks."""
    view: GoalView | None = None
    refused: CodeRefused | None = None
    stopped: Stopped | None = None
    assembled: Assembled | None = None

    @property
    def waiting(self) -> dict[str, list[str]]:
        """Each open goal that the call's code declared, and the open lemmas of its sketch."""
        plan, waiting = self.plan, {}
        for name in self.changes.declared if self.changes else ():
            if (
                name in plan.nodes
                and plan.nodes[name].kind == "lemma"
                and plan.state(name) == "open"
            ):
                sketches = [step for step in plan.steps[plan.goal_of[name]] if plan.is_live(step)]
                if sketches:
                    waiting[name] = plan.open_in(sketches[-1])
        return waiting


@dataclass(frozen=True)
class Memory:
    """What earlier sessions left for the next."""

    notes: str
    plan: Plan
    failures: list[PlanAttempt]


async def recall(ws: Workspace, problem: str) -> Memory:
    """It runs no Lean."""
    store = PlanStore(ws.store, problem)
    return Memory(await notes(ws, problem), store.load(), store.attempts("failed"))


async def plan_problem(
    ws: Workspace,
    problem: str,
    *,
    goal: str | None = None,
    code: str | None = None,
    old: str | None = None,
    new: str | None = None,
    action: Action | None = None,
    reason: str | None = None,
    timeout: float | None = None,
) -> Planned:
    """`add` and `lift` take the working file if there is no `code`.

    `old` and `new` stand for the goal's last rejected code, with that one change.
    """
    patch = None if old is None or new is None else (ws.accept(old), ws.accept(new))
    if (old, new) != (None, None) and (patch is None or code is not None):
        raise LeanMcpError("Give both `old` and `new`, in the place of `code`.")
    taking = action in ("add", "lift") or code is not None or patch is not None
    if taking and action not in (None, "add", "lift"):
        raise LeanMcpError(f"The action `{action}` takes no `code`.")
    reason = flat(ws.accept(reason or "", "The reason"))[:_LONGEST_REASON]
    locked = await statements.find(ws, problem)
    with suppress(InvalidProblem, Stopped, Unjudged):  # The plan can still be read and worked on.
        locked = await renewed(ws, locked, timeout)
    if not locked.problem.roots:
        raise LeanMcpError("A plan needs a named theorem. Prove the examples in the working file.")
    session = await PlanSession.open(ws, problem, timeout)
    before = session.store.load()
    goal = _resolve(before, goal) if goal else None
    planned = Planned(before, before, session.locked.working_file or "")
    sent = None if code is None else rejected.SentCode(goal, ws.accept(code), action == "lift")
    if patch:
        sent = rejected.patched(ws, problem, goal, *patch)
        sent = replace(sent, lift=action == "lift") if action else sent
        goal = sent.goal and _resolve(before, sent.goal)
    try:
        if taking:
            text = sent.text if sent else ws.source(planned.working_file).text
            lift = sent.lift if sent else action == "lift"
            planned = replace(planned, changes=(changes := PlanChanges()))
            if not sent:  # A patch must not bring back code that is older than this file.
                rejected.forget(ws, problem, goal)
            await _take(session, before, goal, text.removeprefix("\ufeff"), changes, lift)
            rejected.forget(ws, problem, goal)
        elif action == "claim":
            goal = _claim(session, goal, reason)
        elif action:
            if goal is None:
                raise LeanMcpError(f"The action `{action}` needs a `goal`.")
            (_prune if action == "prune" else _release)(session, goal, reason)
            planned = replace(planned, changes=PlanChanges([goal]))
    except CodeRefused as refused:
        planned = replace(planned, refused=refused)
    except Stopped as stopped:
        planned = replace(planned, stopped=stopped)
    if sent and (planned.refused or planned.stopped):
        rejected.remember(ws, problem, sent)

    plan = session.store.load()
    if not (planned.refused or planned.stopped):
        # Any call does this, so that a crash after the last step loses nothing.
        if plan.closed:
            planned = replace(planned, assembled=await finish(session, plan, again=taking))
            plan = session.store.load()
        if planned.changes is None:
            view = await _view(session, plan, goal) if goal else None
            planned = replace(planned, view=view, failures=session.store.attempts("failed"))
    now = await standing(ws, session.locked, timeout)
    return replace(planned, plan=plan, verdict=now.verdict, lapsed=now.lapsed)


def _resolve(plan: Plan, goal: str) -> str:
    """A name may leave out its namespaces."""
    found = [goal] if goal in plan.nodes else [n for n in plan.nodes if n.endswith(f".{goal}")]
    if len(found) != 1:
        known = ", ".join((found or list(plan.active) or plan.roots)[:30])
        raise LeanMcpError(f"The plan has no single goal {goal[:200]!r}. Choose from: {known}.")
    return found[0]


async def _take(
    session: PlanSession,
    before: Plan,
    goal: str | None,
    text: str,
    changes: PlanChanges,
    lift: bool,
) -> None:
    if not text.strip():
        raise LeanMcpError("`code` is empty.")
    at_fault = goal or next(iter(before.active), before.roots[0])
    try:
        await take(session, goal, text, changes, lift)
    except CodeRefused as refused:
        session.store.log(at_fault, "failed", refused.summary)
        raise
    except Stopped as stopped:
        session.store.log(at_fault, "failed", stopped.description)
        raise
    plan = session.store.load()
    tried = {node.shape for node in before.nodes.values() if node.name not in before.dead}
    new = [n for n in changes.declared if n in plan.children and plan.nodes[n].shape not in tried]
    await settle(session, new, changes)


def _prune(session: PlanSession, name: str, reason: str) -> None:
    if not reason:
        raise LeanMcpError("Give the `reason` for pruning, so that nobody tries it again.")

    def prune(plan: Plan) -> Plan:
        node = plan.nodes[plan.goal_of[_resolve(plan, name)]]
        answers = [root for root in plan.roots if plan.nodes[root].kind == "answer"]
        if node.name in plan.in_order(answers):
            raise CodeRefused(f"{name} is, or is part of, an answer. To change that, send another.")
        if node.kind == "lemma" and plan.state(name) != "open":
            raise CodeRefused(f"{name} is {plan.state(name)} already")
        if not node.root:
            return plan.changed(node.name, mark="pruned", reason=reason, holder="", held_until=0)
        for alias in [n for n in plan.nodes if plan.goal_of[n] == node.name]:
            plan = plan.changed(alias, steps=())
        return plan

    if session.store.change(prune).nodes[name].root:
        session.store.log(name, "failed", f"its sketches were pruned: {reason}")
    else:
        session.store.log(name, "pruned", reason)


def _claim(session: PlanSession, wanted: str | None, holder: str) -> str:
    """Agents can share one connection, so only the name that one gives tells them apart."""
    now, chosen = time.time(), ""

    def claim(plan: Plan) -> Plan:
        nonlocal chosen
        free = (goal for goal in plan.leaves if plan.nodes[goal].held_until <= now)
        chosen = plan.goal_of[_resolve(plan, wanted)] if wanted else next(free, "")
        if not chosen:
            raise CodeRefused("every open goal is claimed" if plan.leaves else "no goal is open")
        if plan.state(chosen) != "open":
            raise CodeRefused(f"{chosen} is {plan.state(chosen)}")
        _require_holder(plan, chosen, holder, renewing=True)
        return plan.changed(chosen, holder=holder, held_until=now + session.ws.settings.plan_lease)

    session.store.change(claim)
    return chosen


def _release(session: PlanSession, name: str, holder: str) -> None:
    def release(plan: Plan) -> Plan:
        goal = plan.goal_of[_resolve(plan, name)]
        _require_holder(plan, goal, holder, renewing=False)
        return plan.changed(goal, holder="", held_until=0)

    session.store.change(release)


def _require_holder(plan: Plan, goal: str, holder: str, *, renewing: bool) -> None:
    node = plan.nodes[goal]
    left = node.held_until - time.time()
    if left > 0 and (holder != node.holder or (renewing and not holder)):
        by = node.holder or "another agent"
        raise CodeRefused(f"{goal} is claimed by {by} for {left:.0f} s more")


async def _view(session: PlanSession, plan: Plan, goal: str) -> GoalView:
    node = plan.nodes[goal]
    words = set(node.statement.text.split())

    def likeness(name: str) -> float:
        others = set(plan.nodes[name].statement.text.split())
        return len(words & others) / len(words | others)

    proved = (n for n in usable(plan, node.site, [goal]) if n.name in plan.proofs)
    lemmas = [n.name for n in proved if n.kind == "lemma" and plan.goal_of[n.name] == n.name]
    lemmas.sort(key=likeness, reverse=True)
    state = None
    if node.kind == "lemma" and goal not in plan.proofs:
        source = session.goal_source(plan, goal, lemmas[:_LEMMAS_IN_A_STATE])
        state = session.ws.states.goal(source, source.text.count("\n") + 1, 3)
    return GoalView(goal, lemmas, state)
