"""The report: one HTML page with no script, which loads nothing."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from lean_mcp.plans.script import flat
from lean_mcp.reports.charts import SERIES, Lane, add, amount, curves, graph, timeline
from lean_mcp.reports.page_data import (
    Mark,
    ProblemEntry,
    ReportedRun,
    Unit,
    cost,
    curve,
    tone,
    units,
)

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_UNFOLDED = 3
_FAILURES = 20


def page(runs: Sequence[ReportedRun]) -> str:
    html = Element("html", lang="en")
    head, body = add(html, "head"), add(html, "body")
    add(head, "meta", charset="utf-8")
    add(head, "meta", http_equiv="Content-Security-Policy", content=_POLICY)
    add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    add(head, "link", rel="icon", href="data:,")
    add(head, "title", "lean-mcp report")
    add(head, "style", Path(__file__).with_suffix(".css").read_text(encoding="utf-8"))
    add(body, "h1", "lean-mcp report")
    known = units(runs)
    _summary(body, runs, known)
    if known:
        _costs(body, runs, known)
    for number, run in enumerate(runs):
        if run.entries:
            _attempts(body, run, f"r{number}", f": {run.name}" if runs[1:] else "", known)
    return "<!doctype html>\n" + tostring(html, encoding="unicode", method="html") + "\n"


def _summary(body: Element, runs: Sequence[ReportedRun], known: list[Unit]) -> None:
    table = add(add(body, "div", kind="scroll"), "table")
    per_solved = [f"{known[0]} for each solved"] if known else []
    head = add(table, "tr")
    for title in ("run" if known else "project", "solved", "the rest", *known, *per_solved):
        add(head, "th", title)
    for number, run in enumerate(runs):
        outcomes = Counter(entry.outcome for entry in run.entries)
        solved = outcomes.pop("solved", 0)
        totals = [sum(cost(record, unit) for record in run.records) for unit in known]
        row = add(table, "tr")
        name = add(row, "td", run.name, kind=f"key s{number % SERIES}" if known else "")
        agents = {f"{o.agent} {o.model or ''}".strip() for r in run.records if (o := r.opened)}
        add(name, "small", ", ".join(sorted(agents)))
        add(row, "td", f"{solved} of {len(run.entries)}")
        add(row, "td", ", ".join(f"{n} {outcome}" for outcome, n in outcomes.most_common()) or "–")
        for total, unit in zip(totals, known, strict=True):
            add(row, "td", amount(total, unit))
        if known:
            add(row, "td", amount(totals[0] / solved, known[0]) if solved else "–")


def _costs(body: Element, runs: Sequence[ReportedRun], known: list[Unit]) -> None:
    add(body, "h2", "Cost and success")
    add(
        body,
        "p",
        "Left: how many problems were solved within each budget. Right: the same budgets, by what "
        "the whole run would have cost under each, with what was spent on the unsolved problems. "
        "A problem's cost includes its rejected attempts, retries and reflections.",
    )
    most = max(len(run.entries) for run in runs)
    for unit in known:
        section = add(body, "details", id=unit, **({"open": ""} if unit == known[0] else {}))
        add(section, "summary", f"in {unit}")
        points = [curve(run.records, unit) for run in runs]
        budgets = [[(point.budget, point.solved) for point in line] for line in points]
        totals = [[(point.spent, point.solved) for point in line] for line in points]
        curves(section, budgets, most, unit, "budget for each problem")
        curves(section, totals, most, unit, "total cost, failures included")


def _legend(parent: Element, *keys: tuple[str, str]) -> None:
    line = add(parent, "p", kind="legend")
    for kind, text in keys:
        add(line, "span", text, kind=f"key {kind}")


def _attempts(body: Element, run: ReportedRun, prefix: str, suffix: str, known: list[Unit]) -> None:
    add(body, "h2", f"Attempts over time{suffix}")
    what = "a tool call" if run.records else "a step of the plan"
    add(body, "p", f"A tick is {what}. ● is a verdict that passes, ◆ any other.")
    sessions = [("prove", "attempt"), ("reflect", "reflection")] if run.records else []
    _legend(
        body,
        ("good", "succeeded"),
        ("open", "progress"),
        ("bad", "failed"),
        ("plain", "other"),
        *sessions,
    )
    lanes = [
        Lane(
            entry.name,
            entry.marks,
            [(s.start, s.end, s.role) for s in (entry.record.sessions if entry.record else ())],
            f"{prefix}p{number}",
        )
        for number, entry in enumerate(run.entries)
    ]
    timeline(add(body, "div", kind="scroll"), lanes)
    add(body, "h2", f"Problems and plans{suffix}")
    planned = [entry for entry in run.entries if entry.plan][:_UNFOLDED]
    for entry, lane in zip(run.entries, lanes, strict=True):
        unfolded = {"open": ""} if any(entry is other for other in planned) else {}
        _problem(add(body, "details", kind="problem", **unfolded), entry, lane.link, known)


def _problem(section: Element, entry: ProblemEntry, anchor: str, known: list[Unit]) -> None:
    summary = add(section, "summary")
    add(summary, "b", entry.name)
    add(summary, "span", entry.outcome, kind=f"key {tone(entry.outcome)}")
    facts = []
    if record := entry.record:
        facts += [f"iterations: {len(record.iterations)}"]
        facts += [amount(cost(record, u), u) + " tokens" * (u == "tokens") for u in known]
    if plan := entry.plan:
        facts.append(
            f"goals proved: {sum(g in plan.proofs for g in plan.steps)} of {len(plan.steps)}"
        )
    add(summary, "small", " · ".join(facts))
    # A link to something inside a folded section unfolds it.
    inside = add(section, "div", id=anchor)
    if record and record.closed and record.closed.reason:
        add(inside, "p", record.closed.reason)
    for line in entry.lapsed:
        add(inside, "p", line)
    add(inside, "pre", entry.statement.strip())
    if entry.notes:
        add(inside, "h3", "Notes")
        add(inside, "pre", entry.notes)
    if entry.store_missing:
        add(inside, "p", "Its problem store is gone, so a plan cannot be shown.")
    if plan:
        add(inside, "h3", "Plan")
        _legend(
            inside,
            ("good", "✓ proved"),
            ("open", "○ open"),
            ("bad", "✗ false"),
            ("plain", "– pruned"),
        )
        add(
            inside,
            "p",
            "A goal needs one of its sketches (dots), and a sketch needs all its lemmas. "
            "Dashes mark a dead sketch, or a goal that is drawn above.",
        )
        graph(inside, plan)
    if entry.attempts:
        _steps(inside, entry)


def _steps(parent: Element, entry: ProblemEntry) -> None:
    marks: dict[str, list[Mark]] = {}
    for attempt in entry.attempts:
        mark = Mark(attempt.at - entry.attempts[0].at, tone(attempt.outcome), attempt.outcome)
        marks.setdefault(attempt.goal, []).append(mark)
    add(parent, "h3", "Steps on each goal")
    timeline(add(parent, "div", kind="scroll"), [Lane(*lane) for lane in marks.items()])
    if failures := [attempt for attempt in entry.attempts if attempt.detail][-_FAILURES:]:
        add(parent, "h3", "Latest setbacks")
        lines = (f"{a.goal} {a.outcome}: {flat(a.detail)}" for a in failures)
        add(parent, "pre", "\n".join(lines))
