"""Lays out the report's pictures, in pixels. `templates/charts.html` draws them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from lean_mcp.loop.events import Role
from lean_mcp.loop.records import SessionRecord
from lean_mcp.plans.graph import GoalState, Plan
from lean_mcp.plans.plan_store import PlanAttempt
from lean_mcp.reports.page_data import PLAN_TONES, Mark, ReportedRun, Tone, Unit, curve

WIDTH = 1040

_LABELS_WIDTH = 220
_FIRST_LANE, _LANE_HEIGHT = 22, 20
_CHARACTER = 7.3  # The width of one, in the 12 px monospace font.
_SIGNS: dict[GoalState, str] = {"proved": "✓", "open": "○", "false": "✗", "pruned": "–"}
_PAINTING_ORDER: tuple[Tone, ...] = ("plain", "open", "bad", "good")


def amount(value: float, unit: Unit) -> str:
    if unit == "dollars":
        if value >= 100:
            return f"${value:,.0f}"
        return f"${value:.3g}" if 0 < value < 0.1 else f"${value:.2f}"
    scales = [(1e9, "B"), (1e6, "M"), (1e3, "k"), (1, "")]
    if unit == "time":
        scales = [(86400, " d"), (3600, " h"), (60, " min"), (1, " s")]
    size, suffix = next((scale for scale in scales if value >= scale[0]), scales[-1])
    return f"{round(value / size, 2 if value < 10 * size else 1):g}{suffix}"


def _ticks(top: float, unit: Unit | None) -> list[float]:
    """Round numbers from 0 to `top` or just past it. No unit means a count."""
    top = top or 1
    base = next((s for s in (86400, 3600, 60) if unit == "time" and top > 3 * s), 1)
    power = base * 10.0 ** math.floor(math.log10(top / base / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 6 >= top)
    step = step if unit in ("dollars", "time") else max(step, 1)
    return [i * step for i in range(math.ceil(top / step - 1e-9) + 1)]


def short(name: str, limit: int) -> str:
    """The end of a name, in at most `limit` characters."""
    return name if len(name) <= limit else f"…{name[1 - limit :]}"


@dataclass(frozen=True)
class Corner:
    x: float
    y: float
    cost: float
    solved: int


@dataclass(frozen=True)
class CostChart:
    """For each run, a step function of the problems solved. A tick is a place and its value."""

    left: ClassVar[int] = 46
    right: ClassVar[int] = 484
    top: ClassVar[int] = 24
    bottom: ClassVar[int] = 256

    x_ticks: list[tuple[float, float]]
    y_ticks: list[tuple[float, int]]
    lines: list[list[Corner]]


def cost_charts(runs: Sequence[ReportedRun], unit: Unit) -> tuple[CostChart, CostChart]:
    """Against the budget for each problem, and against the cost of the whole run."""
    most = max(len(run.entries) for run in runs)
    curves = [curve(run.records, unit) for run in runs]
    budgets = [[(point.budget, point.solved) for point in points] for points in curves]
    totals = [[(point.spent, point.solved) for point in points] for points in curves]
    return _cost_chart(budgets, most, unit), _cost_chart(totals, most, unit)


def _cost_chart(lines: list[list[tuple[float, int]]], most: int, unit: Unit) -> CostChart:
    costs = _ticks(max((cost for line in lines for cost, _ in line), default=0), unit)
    counts = [*(round(count) for count in _ticks(most, None) if count < most * 0.93), most]

    def x(cost: float) -> float:
        return CostChart.left + (CostChart.right - CostChart.left) * cost / costs[-1]

    def y(solved: int) -> float:
        return CostChart.bottom - (CostChart.bottom - CostChart.top) * solved / max(most, 1)

    return CostChart(
        x_ticks=[(x(cost), cost) for cost in costs],
        y_ticks=[(y(count), count) for count in counts],
        lines=[[Corner(x(cost), y(n), cost, n) for cost, n in line] for line in lines],
    )


@dataclass(frozen=True)
class Lane:
    label: str
    y: int
    sessions: list[tuple[int, int, Role]]
    """The left edge, the width and the role of each."""
    ticks: dict[Tone, list[int]]
    verdicts: list[tuple[int, Mark]]


@dataclass(frozen=True)
class Timeline:
    left: float
    bottom: int
    x_ticks: list[tuple[int, float]]
    lanes: list[Lane]


def run_timeline(run: ReportedRun) -> Timeline:
    """A lane for each problem."""
    return _timeline(
        [(e.name, e.marks, e.record.sessions if e.record else []) for e in run.entries]
    )


def goal_timeline(attempts: Sequence[PlanAttempt]) -> Timeline:
    """A lane for each goal."""
    marks: dict[str, list[Mark]] = {}
    for attempt in attempts:
        mark = Mark(attempt.at - attempts[0].at, PLAN_TONES[attempt.outcome])
        marks.setdefault(attempt.goal, []).append(mark)
    return _timeline([(goal, its_marks, []) for goal, its_marks in marks.items()])


def _timeline(rows: list[tuple[str, list[Mark], list[SessionRecord]]]) -> Timeline:
    ends = [mark.seconds for _, marks, _ in rows for mark in marks]
    ends += [session.end for _, _, sessions in rows for session in sessions]
    times = _ticks(max(ends, default=0), "time")
    left = min(_LABELS_WIDTH, max(len(label) for label, _, _ in rows) * _CHARACTER + 16)

    def x(seconds: float) -> int:
        return round(left + (WIDTH - 30 - left) * max(seconds, 0) / times[-1])

    lanes = [
        Lane(
            label,
            y=_FIRST_LANE + _LANE_HEIGHT * number,
            sessions=[(x(s.start), max(x(s.end) - x(s.start) - 1, 1), s.role) for s in sessions],
            ticks={
                tone: sorted({x(m.seconds) for m in marks if m.tone == tone and not m.verdict})
                for tone in _PAINTING_ORDER
            },
            verdicts=[(x(mark.seconds), mark) for mark in marks if mark.verdict],
        )
        for number, (label, marks, sessions) in enumerate(rows)
    ]
    bottom = _FIRST_LANE + _LANE_HEIGHT * len(lanes)
    return Timeline(left, bottom, [(x(seconds), seconds) for seconds in times], lanes)


@dataclass(frozen=True)
class Edge:
    """A line down and then to the right: from a goal to a sketch, or from there to a lemma."""

    x: int
    top: int
    bottom: int
    right: int
    live: bool
    to_sketch: bool


@dataclass(frozen=True)
class GoalBox:
    x: int
    y: int
    right: float
    label: str
    tone: Tone
    statement: str
    about: str
    """Beside the box: the goal's claim, or why it is false or pruned."""
    again: bool
    """The goal is drawn above too."""


@dataclass(frozen=True)
class PlanChart:
    width: int
    height: int
    edges: list[Edge]
    boxes: list[GoalBox]


def plan_chart(plan: Plan) -> PlanChart:
    """Under each goal, a dot for each of its sketches, and beside it the lemmas that it needs.

    A goal with several users is unfolded once and dashed elsewhere, so that no lines cross.
    """
    below = {
        goal: [(child, n) for n, step in enumerate(steps) for child in plan.goals_in(step.needs)]
        for goal, steps in plan.steps.items()
    }
    used = {child for children in below.values() for child, _ in children}
    unused = (goal for goal in below if goal not in used)
    edges, boxes, y = [], [], 14
    rows: dict[str, int] = {}
    dots: dict[tuple[str, int], int] = {}
    for start in [*plan.goals_in(plan.roots), *unused, *below]:
        # A goal, its place, and the goal and sketch that it hangs from.
        pending = [] if start in rows else [(start, 2, "", 0)]
        while pending:
            goal, x, user, number = pending.pop()
            if user:
                live = plan.is_live(plan.steps[user][number])
                if (user, number) not in dots:
                    dots[user, number] = y
                    edges.append(Edge(x - 38, rows[user] + 10, y, x - 20, live, to_sketch=True))
                edges.append(Edge(x - 20, dots[user, number], y, x, live, to_sketch=False))
            boxes.append(_box(plan, goal, x, y, again=goal in rows))
            if goal not in rows:
                rows[goal] = y
                pending += [(child, x + 48, goal, n) for child, n in reversed(below[goal])]
            y += 25
    width = max([WIDTH, *(round(box.right + 2) for box in boxes)])
    return PlanChart(width, y - 10, edges, boxes)


def _box(plan: Plan, goal: str, x: int, y: int, *, again: bool) -> GoalBox:
    state, node = plan.state(goal), plan.nodes[goal]
    label = f"{_SIGNS[state]} {short(goal, 40)}"
    right = x + len(label) * _CHARACTER + 16
    room = int((WIDTH - right - 10) / _CHARACTER)
    about = plan.dead[goal][1] if goal in plan.dead else node.claim
    about = short(about, room) if room > 10 and not again else ""
    return GoalBox(x, y, right, label, PLAN_TONES[state], node.statement.in_scope, about, again)
