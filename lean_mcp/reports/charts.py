"""The report's pictures, as SVG elements. Text goes in as text, so the serializer escapes it."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, SubElement

from lean_mcp.plans.graph import Plan
from lean_mcp.reports.page_data import Mark, Unit, tone

SERIES = 6
_WIDTH, _LABELS = 1040, 220
_SIGNS = {"proved": "✓", "open": "○", "false": "✗", "pruned": "–"}
_CHARACTER = 7.3  # The width of one, in the 12 px monospace font.


def add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    """`kind` is the class, and an underscore in a name is a hyphen."""
    child = SubElement(parent, tag)
    child.text = text
    for name, value in attributes.items():
        shown = f"{value:.1f}" if isinstance(value, float) else str(value)
        child.set("class" if name == "kind" else name.replace("_", "-"), shown)
    return child


def amount(value: float, unit: Unit) -> str:
    if unit == "dollars":
        return (
            f"${value:,.0f}"
            if value >= 100
            else f"${value:.3g}"
            if 0 < value < 0.1
            else f"${value:.2f}"
        )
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


def _short(name: str, limit: int) -> str:
    return name if len(name) <= limit else f"…{name[1 - limit :]}"


def _canvas(parent: Element, width: float, height: float, label: str) -> Element:
    box = f"0 0 {width:.0f} {height:.0f}"
    return add(parent, "svg", width=round(width), viewBox=box, role="img", aria_label=label)


def curves(
    parent: Element, lines: Sequence[Sequence[tuple[float, int]]], most: int, unit: Unit, label: str
) -> None:
    """Step functions of problems solved, out of `most`."""
    svg = _canvas(parent, 510, 300, f"Problems solved against {label}")
    left, right, top, bottom = 46, 484, 24, 256
    xs = _ticks(max((x for line in lines for x, _ in line), default=0), unit)

    def at(x: float, y: float) -> tuple[float, float]:
        return left + (right - left) * x / xs[-1], bottom - (bottom - top) * y / max(most, 1)

    for y in [*(y for y in _ticks(most, None) if y < most * 0.93), most]:
        add(svg, "path", d=f"M{left} {at(0, y)[1]:.1f}H{right}", kind="grid")
        add(svg, "text", f"{y:g}", x=left - 6, y=at(0, y)[1] + 4, text_anchor="end")
    for x in xs:
        add(svg, "path", d=f"M{at(x, 0)[0]:.1f} {bottom}v4", kind="grid")
        add(svg, "text", amount(x, unit), x=at(x, 0)[0], y=bottom + 18, text_anchor="middle")
    add(svg, "text", "problems solved", x=left, y=12)
    add(svg, "text", label, x=(left + right) / 2, y=bottom + 38, text_anchor="middle")
    for number, line in enumerate(lines):
        steps = "".join("H{:.1f}V{:.1f}".format(*at(x, y)) for x, y in line)
        add(svg, "path", d=f"M{left} {bottom}{steps}", kind=f"curve s{number % SERIES}")
        for x, y in line[-1:]:
            dot = add(
                svg, "circle", cx=at(x, y)[0], cy=at(x, y)[1], r=3.5, kind=f"s{number % SERIES}"
            )
            add(dot, "title", f"{y} solved, {amount(x, unit)}")


@dataclass(frozen=True)
class Lane:
    label: str
    marks: Sequence[Mark]
    spans: Sequence[tuple[float, float, str]] = field(default_factory=list)
    """Sessions: the start, the end and the role."""
    link: str = ""


def timeline(parent: Element, lanes: Sequence[Lane]) -> None:
    row = 20
    ends = [*(m.seconds for x in lanes for m in x.marks), *(s[1] for x in lanes for s in x.spans)]
    xs, height = _ticks(max(ends, default=0), "time"), 22 + row * len(lanes)
    svg = _canvas(parent, _WIDTH, height + 4, "Attempts over time")
    left = min(_LABELS, max(len(lane.label) for lane in lanes) * _CHARACTER + 16)

    def at(seconds: float) -> int:
        return round(left + (_WIDTH - 30 - left) * max(seconds, 0) / xs[-1])

    for x in xs:
        add(svg, "path", d=f"M{at(x)} 18V{height}", kind="grid")
        add(svg, "text", amount(x, "time"), x=at(x), y=12, text_anchor="middle")
    for y, lane in zip(itertools.count(22, row), lanes):
        group = add(svg, "g", kind="lane")
        holder = add(group, "a", href=f"#{lane.link}") if lane.link else group
        name = add(
            holder,
            "text",
            _short(lane.label, 28),
            x=left - 10,
            y=y + 13,
            text_anchor="end",
            kind="name",
        )
        add(name, "title", lane.label)
        for start, end, role in lane.spans:
            add(
                group,
                "rect",
                x=at(start),
                y=y + 2,
                width=max(at(end) - at(start) - 1, 1),
                height=14,
                kind=role,
            )
        # One path for each colour keeps a run of a million calls small.
        for shade in ("plain", "open", "bad", "good"):
            places = {at(m.seconds) for m in lane.marks if m.tone == shade and not m.verdict}
            if places:
                path = "".join(f"M{x} {y + 4}v10" for x in sorted(places))
                add(group, "path", d=path, kind=f"tick {shade}")
        for mark in (mark for mark in lane.marks if mark.verdict):
            shape = (
                "m-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0"
                if mark.tone == "good"
                else "m-5 0l5-6 5 6-5 6z"
            )
            dot = add(
                group, "path", d=f"M{at(mark.seconds)} {y + 9}{shape}", kind=f"verdict {mark.tone}"
            )
            add(dot, "title", f"{mark.text} at {amount(mark.seconds, 'time')}")


def graph(parent: Element, plan: Plan) -> None:
    """Under each goal, a dot for each of its sketches, and beside it the lemmas that it needs.

    A goal with several users is unfolded once and dashed elsewhere, so that no lines cross.
    """
    below = {
        goal: [(child, n) for n, step in enumerate(steps) for child in plan.goals_in(step.needs)]
        for goal, steps in plan.steps.items()
    }
    used = {child for children in below.values() for child, _ in children}
    svg = Element("svg")
    edges, y, width = add(svg, "g"), 14, float(_WIDTH)
    rows: dict[str, int] = {}
    dots: dict[tuple[str, int], int] = {}
    for start in [
        *plan.goals_in(plan.roots),
        *(goal for goal in below if goal not in used),
        *below,
    ]:
        # A goal, its place, and the goal and sketch that it hangs from.
        pending = [] if start in rows else [(start, 2, "", 0)]
        while pending:
            goal, x, user, number = pending.pop()
            if user:
                dead = "" if plan.is_live(plan.steps[user][number]) else " dead"
                if (user, number) not in dots:
                    dots[user, number] = y
                    add(edges, "path", d=f"M{x - 38} {rows[user] + 10}V{y}h18", kind=f"edge{dead}")
                    add(svg, "circle", cx=x - 20, cy=y, r=4, kind=f"sketch{dead}")
                add(edges, "path", d=f"M{x - 20} {dots[user, number]}V{y}h20", kind=f"edge{dead}")
            width = max(width, _box(svg, plan, goal, x, y, again=goal in rows))
            if goal not in rows:
                rows[goal] = y
                pending += [(child, x + 48, goal, n) for child, n in reversed(below[goal])]
            y += 25
    _canvas(add(parent, "div", kind="scroll"), width, y - 10, "The plan's graph").extend(svg)


def _box(svg: Element, plan: Plan, goal: str, x: int, y: int, *, again: bool) -> float:
    """Gives its right edge."""
    state, node = plan.state(goal), plan.nodes[goal]
    label = f"{_SIGNS[state]} {_short(goal, 40)}"
    right = x + len(label) * _CHARACTER + 16
    group = add(svg, "g", kind=f"goal {tone(state)}{' again' * again}")
    add(group, "title", node.statement.in_scope)
    add(group, "rect", x=x, y=y - 10, width=right - x, height=20, rx=4)
    add(group, "text", label, x=x + 6, y=y + 4, kind="name")
    about = plan.dead[goal][1] if goal in plan.dead else node.claim
    if not again and (room := int((_WIDTH - right - 10) / _CHARACTER)) > 10:
        add(group, "text", _short(about, room), x=right + 8, y=y + 4, kind="about")
    return right + 2
