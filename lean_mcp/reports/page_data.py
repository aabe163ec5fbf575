"""What `lean-mcp report` shows, read from runs' records and from problem stores."""

import itertools
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Literal

from lean_mcp.api.workspace import Workspace
from lean_mcp.loop.events import Outcome
from lean_mcp.loop.records import ProblemRecord, Revisions, read_run
from lean_mcp.plans.graph import GoalState, Plan
from lean_mcp.plans.plan_store import AttemptOutcome, PlanAttempt, PlanStore
from lean_mcp.problems.folder.folder_opening import standing_of
from lean_mcp.store.database import Store
from safeverify.verdict import Status

Tone = Literal["good", "open", "bad", "plain"]
Unit = Literal["dollars", "tokens", "time"]

PLAN_TONES: dict[GoalState | AttemptOutcome, Tone] = {
    "proved": "good",
    "open": "open",
    "sketched": "open",
    "false": "bad",
    "failed": "bad",
    "pruned": "plain",
}
# Of the status of a reply or a verdict. Any other is plain.
_STATUS_TONES: dict[str, Tone] = {
    **dict.fromkeys(("PASS", "SOLVED", "ACCEPTED", "DISPROVED", "LEGAL"), "good"),
    **dict.fromkeys(("SORRY", "PROGRESS", "OPEN", "NEEDS_REVIEW"), "open"),
    **dict.fromkeys(("FAIL", "REJECTED", "ILLEGAL", "INVALID", "TIMEOUT"), "bad"),
}


class ProblemState(StrEnum):
    """How a problem stands. The values are the page's words."""

    SOLVED = "solved"
    DISPROVED = "disproved"
    TO_REVIEW = "to review"
    OPEN = "open"
    UNFINISHED = "unfinished"
    OUT_OF_BUDGET = "out of budget"
    INVALID = "invalid"
    NOT_JUDGED = "not judged"
    NO_LONGER_ACCEPTED = "no longer accepted"

    @property
    def tone(self) -> Tone:
        return _STATE_TONES.get(self, "plain")


_STATE_TONES: dict[ProblemState, Tone] = {
    **dict.fromkeys((ProblemState.SOLVED, ProblemState.DISPROVED), "good"),
    **dict.fromkeys((ProblemState.OPEN, ProblemState.TO_REVIEW), "open"),
    **dict.fromkeys((ProblemState.OUT_OF_BUDGET, ProblemState.INVALID), "bad"),
}
_BY_VERDICT = {
    Status.ACCEPTED: ProblemState.SOLVED,
    Status.DISPROVED: ProblemState.DISPROVED,
    Status.NEEDS_REVIEW: ProblemState.TO_REVIEW,
}
_BY_OUTCOME: dict[Outcome, ProblemState] = {
    "budget": ProblemState.OUT_OF_BUDGET,
    "invalid": ProblemState.INVALID,
    "fault": ProblemState.NOT_JUDGED,
    # Where the verdict that closed it does not count:
    "solved": ProblemState.NO_LONGER_ACCEPTED,
    "review": ProblemState.NO_LONGER_ACCEPTED,
}


@dataclass(frozen=True)
class Mark:
    """A tool call, a step of a plan or a verdict, on a timeline."""

    seconds: float
    tone: Tone
    verdict: str = ""
    """Its caption, if it is one."""


@dataclass(eq=False)
class ProblemEntry:
    """One problem."""

    name: str
    outcome: ProblemState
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

    @property
    def agents(self) -> list[str]:
        opened = (record.opened for record in self.records if record.opened)
        return sorted({f"{event.agent} {event.model or ''}".strip() for event in opened})

    @property
    def solved(self) -> int:
        return sum(entry.outcome is ProblemState.SOLVED for entry in self.entries)

    @property
    def other_outcomes(self) -> list[tuple[ProblemState, int]]:
        """With their counts, the commonest first."""
        outcomes = Counter(entry.outcome for entry in self.entries)
        del outcomes[ProblemState.SOLVED]
        return outcomes.most_common()

    def total(self, unit: Unit) -> float:
        return sum(cost(record, unit) for record in self.records)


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
                        _add_notes_and_plan(entry, stores[path], opened.name)
                    entry.store_missing = path not in stores
            runs.append(ReportedRun(str(folder), entries))
    return runs


async def read_project(ws: Workspace) -> ReportedRun:
    """Each problem that has passed is judged again, as the project is now."""
    entries, store = [], ws.store
    for problem in reversed(store.recent_names(-1)):
        statement, locked_at, verdicts = store.history(problem)
        now = await standing_of(ws, problem)
        outcome = _BY_VERDICT[now.verdict] if now.verdict else ProblemState.OPEN
        entries.append(entry := ProblemEntry(problem, outcome, statement, lapsed=now.lapsed))
        _add_notes_and_plan(entry, store, problem)
        entry.marks = [
            *(Mark(a.at - locked_at, PLAN_TONES[a.outcome]) for a in entry.attempts),
            *(Mark(at - locked_at, _tone(status), status) for at, status in verdicts),
        ]
    return ReportedRun(ws.project.root.name, entries)


def _add_notes_and_plan(entry: ProblemEntry, store: Store, problem: str) -> None:
    plans = PlanStore(store, problem)
    entry.notes = store.notes(problem) or entry.notes
    entry.attempts = [attempt for attempt in plans.attempts() if attempt.outcome != "assembled"]
    entry.plan = plan if (plan := plans.load()).nodes else None


def _tone(status: str) -> Tone:
    return _STATUS_TONES.get(status, "plain")


def _state(record: ProblemRecord) -> ProblemState:
    best, closed = record.verdict, record.closed
    passed = closed is not None and closed.outcome in ("solved", "review")
    if best and best.status in _BY_VERDICT and (best.status.solved or passed):
        return _BY_VERDICT[best.status]
    return _BY_OUTCOME[closed.outcome] if closed else ProblemState.UNFINISHED


def _recorded(record: ProblemRecord) -> ProblemEntry:
    entry = ProblemEntry(record.problem.id, _state(record), record.problem.statement, record)
    for call in (call for session in record.sessions for call in session.calls):
        entry.marks.append(Mark(call.elapsed, "bad" if call.is_error else _tone(call.status)))
    for iteration in record.iterations:
        entry.notes = iteration.notes or entry.notes
        if (verdict := iteration.verdict) and verdict.outdated:
            entry.marks.append(Mark(verdict.elapsed, "plain", f"{verdict.status} by another judge"))
        elif verdict:
            entry.marks.append(Mark(verdict.elapsed, _tone(verdict.status), verdict.status))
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
