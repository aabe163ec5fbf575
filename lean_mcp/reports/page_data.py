"""What `lean-mcp report` shows, read from runs' records and from problem stores."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lean_mcp.api.workspace import Workspace
from lean_mcp.loop.events import Call
from lean_mcp.loop.records import ProblemRecord, Revisions, read_run
from lean_mcp.plans.graph import Plan
from lean_mcp.plans.plan_store import PlanAttempt, PlanStore
from lean_mcp.problems import statements
from lean_mcp.problems.standing import standing
from lean_mcp.store.database import Store
from safeverify.verdict import Status

Tone = Literal["good", "open", "bad", "plain"]
Unit = Literal["dollars", "tokens", "time"]

_VERDICTS = {
    Status.ACCEPTED: "solved",
    Status.DISPROVED: "disproved",
    Status.NEEDS_REVIEW: "to review",
}
_WORDS = {
    "budget": "out of budget",
    "fault": "not judged",
    # Where the verdict that closed it does not count:
    **dict.fromkeys(("solved", "review"), "no longer accepted"),
}
_TONES: dict[str, Tone] = {
    **dict.fromkeys(
        ("PASS", "SOLVED", "ACCEPTED", "DISPROVED", "LEGAL", "proved", "solved", "disproved"),
        "good",
    ),
    **dict.fromkeys(
        ("SORRY", "PROGRESS", "OPEN", "NEEDS_REVIEW", "sketched", "open", "to review"), "open"
    ),
    **dict.fromkeys(
        (
            "FAIL",
            "REJECTED",
            "ILLEGAL",
            "INVALID",
            "TIMEOUT",
            "failed",
            "false",
            "out of budget",
            "invalid",
        ),
        "bad",
    ),
}


def tone(word: str) -> Tone:
    return _TONES.get(word, "plain")


@dataclass(frozen=True)
class Mark:
    seconds: float
    tone: Tone
    text: str
    verdict: bool = False


@dataclass
class ProblemEntry:
    """One problem."""

    name: str
    outcome: str
    statement: str
    record: ProblemRecord | None = None
    marks: list[Mark] = field(default_factory=list)
    notes: str = ""
    plan: Plan | None = None
    attempts: list[PlanAttempt] = field(default_factory=list)
    store_missing: bool = False
    lapsed: tuple[str, ...] = ()
    """What was accepted earlier, and what has changed."""


@dataclass(frozen=True)
class ReportedRun:
    """A run of the loop, or a project's own problems, which have no costs."""

    name: str
    entries: list[ProblemEntry]

    @property
    def records(self) -> list[ProblemRecord]:
        return [entry.record for entry in self.entries if entry.record]


def read_runs(folders: Sequence[Path], revisions: Revisions | None = None) -> list[ReportedRun]:
    runs = []
    with ExitStack() as stack:
        stores: dict[Path, Store] = {}
        for folder in folders:
            entries = []
            for record in read_run(folder, revisions):
                entries.append(entry := _recorded(record))
                if opened := record.opened:
                    path = Path(opened.store)
                    if path not in stores and path.is_file():
                        stores[path] = stack.enter_context(closing(Store(path)))
                    if path in stores:
                        _add_memory(entry, stores[path], opened.name)
                    entry.store_missing = path not in stores
            runs.append(ReportedRun(str(folder), entries))
    return runs


async def read_project(ws: Workspace) -> ReportedRun:
    """Each problem that has passed is judged again, as the project is now."""
    entries, store = [], ws.store
    for problem in reversed(store.recent_names(-1)):
        statement, locked_at, verdicts = store.history(problem)
        now = await standing(ws, await statements.find(ws, problem))
        outcome = _VERDICTS[now.verdict] if now.verdict else "open"
        entries.append(entry := ProblemEntry(problem, outcome, statement, lapsed=now.lapsed))
        _add_memory(entry, store, problem)
        entry.marks = [
            *(
                Mark(a.at - locked_at, tone(a.outcome), f"{a.goal} {a.outcome}")
                for a in entry.attempts
            ),
            *(Mark(at - locked_at, tone(status), status, True) for at, status in verdicts),
        ]
    return ReportedRun(ws.project.root.name, entries)


def _add_memory(entry: ProblemEntry, store: Store, problem: str) -> None:
    plans = PlanStore(store, problem)
    entry.notes = store.notes(problem) or entry.notes
    entry.attempts = [attempt for attempt in plans.attempts() if attempt.outcome != "assembled"]
    entry.plan = plan if (plan := plans.load()).nodes else None


def _recorded(record: ProblemRecord) -> ProblemEntry:
    closed: str = record.closed.outcome if record.closed else "unfinished"
    best = record.verdict
    counts = best and (best.status.solved or closed in ("solved", "review"))
    outcome = (best and counts and _VERDICTS.get(best.status)) or _WORDS.get(closed, closed)
    entry = ProblemEntry(record.problem.id, outcome, record.problem.statement, record)
    for call in (step for s in record.sessions for step in s.steps if isinstance(step, Call)):
        word = "FAIL" if call.is_error else "".join(call.reply[:20].split()[:1])
        entry.marks.append(Mark(call.elapsed, tone(word), f"{call.tool} {word}"))
    for iteration in record.iterations:
        entry.notes = iteration.notes or entry.notes
        if verdict := iteration.verdict:
            word = f"{verdict.status} by another judge" if verdict.outdated else verdict.status
            entry.marks.append(Mark(verdict.elapsed, tone(word), word, True))
    return entry


def cost(record: ProblemRecord, unit: Unit) -> float:
    if unit == "time":
        return record.seconds
    return record.cost.tokens if unit == "tokens" else record.cost.dollars or 0


def units(runs: Sequence[ReportedRun]) -> list[Unit]:
    """Those in which every problem's cost is known. Counting an unknown one as 0 would flatter."""
    costs = [record.cost for run in runs for record in run.records if record.sessions]
    priced = all(c.dollars is not None or not c.tokens for c in costs)
    counted = [any(record.cost.tokens for record in run.records) for run in runs if run.records]
    paid = [any(r.cost.dollars is not None for r in run.records) for run in runs if run.records]
    known: dict[Unit, bool] = {
        "dollars": priced and all(paid),
        "tokens": all(counted),
        "time": True,
    }
    return [unit for unit, is_known in known.items() if costs and is_known]


@dataclass(frozen=True)
class Point:
    budget: float
    """For each problem."""
    spent: float
    """On all problems, if each had been stopped at that budget."""
    solved: int


def _is_proved(record: ProblemRecord) -> bool:
    return record.verdict is not None and record.verdict.status is Status.ACCEPTED


def curve(records: Sequence[ProblemRecord], unit: Unit) -> list[Point]:
    """A point for each problem's cost, in rising order."""
    costs = sorted((cost(record, unit), _is_proved(record)) for record in records)
    sums = itertools.accumulate(spent for spent, _ in costs)
    solved = itertools.accumulate(int(won) for _, won in costs)
    return [
        Point(budget, below + budget * (len(costs) - number), count)
        for number, ((budget, _), below, count) in enumerate(
            zip(costs, sums, solved, strict=True), 1
        )
    ]
