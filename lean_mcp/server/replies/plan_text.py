"""The text of a plan: what `lean_plan` answers, and what resuming a problem recalls."""

import time
from collections.abc import Iterable, Iterator, Sequence

from msgspec import structs

from lean_mcp.plans.actions import GoalView, Memory, Planned
from lean_mcp.plans.graph import Plan
from lean_mcp.plans.plan_store import PlanAttempt
from lean_mcp.plans.script import flat
from lean_mcp.plans.steps import PlanChanges
from lean_mcp.server.replies.fitting import MAX_BYTES, clip, counted, hanging, share, size
from lean_mcp.server.replies.report_text import diagnostic_text
from lean_mcp.server.replies.verdict_text import certificates_text
from lean_mcp.server.reply import Reply, ReplyStatus
from safeverify.verdict import Status

_ROOM = MAX_BYTES - 300
_MEMORY_BYTES = 2500
_NEXT = 5
_ISOLATED = 12


def planned_reply(planned: Planned) -> Reply:
    plan, assembled = planned.plan, planned.assembled
    news = list(_news(planned, planned.changes)) if planned.changes else []
    if stopped := planned.stopped:
        return Reply.of("TIMEOUT" if stopped.kind == "timeout" else "REJECTED", stopped.description)
    if refused := planned.refused:
        reasons = [
            *(hanging("", r) for r in refused.reasons),
            *map(diagnostic_text, refused.errors),
        ]
        kept = [hanging("kept: ", "\n".join(news))] if news else []
        head = counted(len(reasons), "error") if refused.errors else ""
        return Reply.of("REJECTED", head, *_fitted([*reasons, *kept], _ROOM))
    foot = (
        [f"your version of the file is kept as {assembled.kept}"]
        if assembled and assembled.kept
        else []
    )
    if assembled and (violations := assembled.verdict.violations):
        head = f"the judge refused the assembled {planned.working_file}"
        foot += [f"open again: {_names(assembled.reopened)}"] if assembled.reopened else []
        reasons = [
            hanging(f"line {v.line} " if v.line else "", f"{v.rule}: {v.message}")
            for v in violations
        ]
        return Reply.of("REJECTED", head, *foot, *_fitted(reasons, _ROOM - 1500))
    status: ReplyStatus = "OPEN"
    if planned.verdict and planned.verdict.solved:
        status, head = "SOLVED", f"{planned.working_file}: {planned.verdict} by the judge"
        foot += certificates_text(assembled.verdict) if assembled else []
    elif planned.verdict is Status.NEEDS_REVIEW and plan.closed:
        head = f"{planned.working_file}: NEEDS_REVIEW of an answer that is no literal"
    elif plan.closed and planned.lapsed:
        head = planned.working_file
    elif plan.closed:
        head = f"the judge refused the assembled {planned.working_file}: mend it and submit it"
    else:
        head = _tally(plan)
    foot += planned.lapsed
    room = _ROOM - 500 - size("\n".join(planned.lapsed))
    if planned.view:
        body = _view(plan, planned.view, planned.failures)
    elif planned.changes is None:
        body = outline(plan, planned.failures, room)
    else:
        body = _fitted([*(news or ["nothing in the code is new"]), *_next(plan)], room)
    return structs.replace(Reply.of(status, head, *foot, *body), waiting=planned.waiting)


def memory_text(memory: Memory) -> list[str]:
    """The lines for a resumed problem, in about 5.5 kB at most. None if nothing was left."""
    lines = [hanging("notes:\n  ", memory.notes)] if memory.notes else []
    plan = memory.plan
    if memory.failures or any(node.steps or not node.root for node in plan.nodes.values()):
        lines += [f"plan: {_tally(plan)}", *outline(plan, memory.failures, _MEMORY_BYTES)]
    return lines


def outline(plan: Plan, failures: Sequence[PlanAttempt], room: int) -> list[str]:
    """What to do next and what went wrong come first, as the tree is the part to cut."""
    leaves = [
        f"  {goal}{f' (blocks {above})' if above else ''}{_held(plan, goal)}: " + _claim(plan, goal)
        for goal, above in plan.leaves.items()
    ]
    dead = [f"  {n} {state}: {why}" for n, (state, why) in reversed(plan.dead.items())]
    failed = [f"  {line}" for line in _failed(f for f in failures if f.goal in plan.children)]
    shown = set(plan.roots)
    tree = [line for root in plan.roots for line in _tree(plan, root, 1, shown)]
    shown |= {plan.goal_of[root] for root in plan.roots}
    rest = [n for n in plan.steps if n not in shown and n not in plan.dead]
    lines: list[str] = []
    for title, entries, part in (
        ("to prove:", leaves, 0.4),
        ("failed:", [*failed, *dead], 0.4),
        ("outline:", tree if any(plan.steps.values()) else [], 0.7),
    ):
        if entries:
            lines += [title, *_fitted(entries, int((room - size("\n".join(lines))) * part))]
    others = [
        ("also proved", [name for name in rest if name in plan.proofs]),
        ("open but unused", [name for name in rest if name not in plan.proofs]),
        (
            "definitions",
            [n for n in plan.nodes if n not in plan.steps and plan.nodes[n].kind == "definition"],
        ),
    ]
    limit = (room - size("\n".join(lines))) // len(others)
    return [
        *lines,
        *(clip(f"{title}: {', '.join(names)}", limit) for title, names in others if names),
    ]


def _tree(plan: Plan, name: str, depth: int, shown: set[str]) -> Iterator[str]:
    """An open goal's live sketches, one line each. A goal is unfolded only once."""
    goal, indent = plan.goal_of[name], "  " * depth
    sketches = [s for s in plan.steps[goal] if plan.is_live(s)] if goal in plan.children else []
    if not sketches and depth == 1:
        yield f"{indent}{name} {plan.state(name)}"
    for number, step in enumerate(sketches):
        goals = plan.goals_in(step.needs)
        parts = [f"{g} ✓" if g in plan.proofs else g for g in goals]
        yield f"{indent}{'or ' if number else ''}{name} ← {', '.join(parts)}"
        new = [g for g in goals if g not in shown]
        shown.update(new)
        for child in new:
            yield from _tree(plan, child, depth + 1, shown)


def _news(planned: Planned, changes: PlanChanges) -> Iterator[str]:
    """A line for each declaration, then the goals that this settled or set back."""
    plan, before, waiting = planned.plan, planned.before, planned.waiting
    yield from (f"line {note.line}: {note.what}" for note in changes.isolated[:_ISOLATED])
    declared = [name for name in dict.fromkeys(changes.declared) if name in plan.nodes]
    for name in declared:
        goal, kind = plan.goal_of[name], plan.nodes[name].kind
        if name in plan.dead:
            line = "{}: {}".format(*plan.dead[name])
        elif kind != "lemma":
            line = "defined"
        elif name in changes.automatic:
            line = f"proved by {changes.automatic[name]}"
        elif name in plan.proofs:
            line = "proved"
        elif name in waiting:
            line = f"waits for {_names(waiting[name])}"
        elif steps := plan.steps.get(goal):
            line = f"open: its sketch needs {_names(n for n in steps[-1].needs if n in plan.dead)}"
        else:
            line = "open" if goal in plan.active else "open, unused"
            line += f": {_claim(plan, name)}" if name in changes.lifted else ""
        yield f"{name} {f'is {goal}, ' if goal != name else ''}{line}"
    others = [name for name in plan.steps if name in before.nodes and name not in declared]
    for title, names in (
        ("now proved", [n for n in others if n in plan.proofs and n not in before.proofs]),
        ("now false", [n for n in others if n in plan.disproofs and n not in before.disproofs]),
        ("open again", [n for n in others if n in plan.children and n in before.proofs]),
        ("lost its sketch", [n for n in others if n in plan.leaves and before.children.get(n)]),
    ):
        if names:
            yield f"{title}: {_names(names)}"


def _view(plan: Plan, view: GoalView, failures: Sequence[PlanAttempt]) -> list[str]:
    name, node = view.goal, plan.nodes[view.goal]
    goal = plan.goal_of[name]
    state = "{}: {}".format(*plan.dead[name]) if name in plan.dead else plan.state(name)
    head = f"{name} {state}{_held(plan, goal)}{f' [{view.state}]' if view.state else ''}"
    definitions = [n for n in plan.in_order([name]) if n != name and plan.nodes[n].kind != "lemma"]
    texts = [*(plan.nodes[n].assumed.in_scope for n in definitions), node.assumed.in_scope]
    lines = [head, *_fitted(texts, 5000)]
    if users := [parent for parent, children in plan.children.items() if goal in children]:
        lines.append(f"needed by: {_names(users)}")
    if plan.children.get(goal):
        lines += ["sketches:", *_fitted(list(_tree(plan, name, 1, {goal})), 800)]
    lines += [f"failed: {line}" for line in _failed(f for f in failures if f.goal in (name, goal))]
    if view.lemmas and name not in plan.proofs:
        entries = [f"  {lemma}: {_claim(plan, lemma)}" for lemma in view.lemmas]
        lines += ["proved:", *_fitted(entries, _ROOM - 600 - size("\n".join(lines)), least=400)]
    return lines


def _claim(plan: Plan, name: str) -> str:
    return clip(plan.nodes[name].claim, 1500)


def _failed(failures: Iterable[PlanAttempt]) -> list[str]:
    """The latest reason for each goal, the latest first."""
    by_goal: dict[str, list[str]] = {}
    for failure in reversed(list(failures)):
        by_goal.setdefault(failure.goal, []).append(flat(failure.detail))
    return [f"{goal} ×{len(why)}: {clip(why[0], 240)}" for goal, why in by_goal.items()]


def _held(plan: Plan, goal: str) -> str:
    node = plan.nodes[goal]
    if (left := node.held_until - time.time()) <= 0:
        return ""
    return f" (claimed{f' by {node.holder}' if node.holder else ''}, {left:.0f} s left)"


def _next(plan: Plan) -> list[str]:
    free = [goal for goal in plan.leaves if not _held(plan, goal)]
    more = f" and {len(free) - _NEXT} more" if free[_NEXT:] else ""
    return [f"next: {', '.join(free[:_NEXT])}{more}"] if free else []


def _tally(plan: Plan) -> str:
    return f"{len(plan.leaves)} to prove, {sum(goal in plan.proofs for goal in plan.steps)} proved"


def _names(names: Iterable[str]) -> str:
    return clip(", ".join(names), 600)


def _fitted(entries: Sequence[str], room: int, least: int = 160) -> list[str]:
    shown = share(entries, room - 30, least)
    return [*shown, f"  and {len(entries) - len(shown)} more"] if entries[len(shown) :] else shown
