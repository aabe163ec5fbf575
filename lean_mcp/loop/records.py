"""Reads what `lean-mcp prove` records: for each problem a journal, `RUN/records/NAME.jsonl`.

A journal is a list of events that only grows. `ProblemRecord` is the sum of those events, for
readers and for the loop itself, so a resumed run is in the state that a reader sees.

A last line without its newline was cut off by a kill, and does not count.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import orjson
from pydantic import Field, TypeAdapter

from lean_mcp.errors import LeanMcpError
from lean_mcp.loop.events import (
    FORMAT,
    Begun,
    Call,
    Closed,
    Cost,
    Ended,
    Event,
    Judged,
    Opened,
    Reflected,
    Role,
    Started,
    Text,
    Used,
)
from lean_mcp.loop.migration import migrated
from lean_mcp.store.receipt import sha256
from safeverify.verdict import Status

FOLDER = "records"

Revisions = dict[str, Judged]
"""Verdicts to take in place of outdated ones, by `ProblemRecord.key`."""

_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="kind")])


@dataclass
class SessionRecord:
    role: Role
    prompt: str
    start: float
    end: float
    steps: list[Text | Call] = field(default_factory=list)
    cost: Cost = field(default_factory=Cost)
    ended: Ended | None = None

    @property
    def calls(self) -> list[Call]:
        return [step for step in self.steps if isinstance(step, Call)]

    @property
    def did_work(self) -> bool:
        """It came to a regular end, or at least called a tool."""
        regular = self.ended is not None and self.ended.how in ("finished", "turns", "budget")
        return regular or bool(self.calls)


@dataclass
class Iteration:
    sessions: list[SessionRecord] = field(default_factory=list)
    """The attempt and any retries of it; after the verdict, the reflection and any retries."""
    verdict: Judged | None = None
    notes: str | None = None

    @property
    def cost(self) -> Cost:
        return sum((session.cost for session in self.sessions), Cost())


@dataclass
class ProblemRecord:
    problem: Begun
    opened: Opened | None = None
    iterations: list[Iteration] = field(default_factory=list)
    closed: Closed | None = None
    """None while the problem is unfinished."""
    seconds: float = 0

    @property
    def sessions(self) -> list[SessionRecord]:
        return [session for iteration in self.iterations for session in iteration.sessions]

    @property
    def cost(self) -> Cost:
        """Of everything: failed attempts, retries and reflections too."""
        return sum((iteration.cost for iteration in self.iterations), Cost())

    @property
    def verdict(self) -> Judged | None:
        """The best one that counts, with the final source. Among equals, the latest."""
        if self.stalled:
            return None
        given = (iteration.verdict for iteration in reversed(self.iterations))
        verdicts = [verdict for verdict in given if verdict and not verdict.outdated]
        return max(
            verdicts, key=lambda v: (v.status.solved, v.status is not Status.REJECTED), default=None
        )

    @property
    def solved(self) -> bool:
        return self.verdict is not None and self.verdict.status.solved

    @property
    def stalled(self) -> bool:
        """The last try could not lock or judge it."""
        return self.closed is not None and self.closed.outcome in ("invalid", "fault")

    def key(self, verdict: Judged) -> str:
        return sha256(repr((self.problem.statement, self.problem.targets, verdict)))

    def revised(self, revisions: Revisions) -> "ProblemRecord":
        for iteration in self.iterations:
            if (old := iteration.verdict) and (old.outdated or old.certified):
                iteration.verdict = revisions.get(self.key(old), old)
        return self

    def add(self, event: Event) -> None:
        self.seconds = event.elapsed
        match event:
            case Opened():
                self.opened, self.closed = event, None if self.stalled else self.closed
            case Started():
                self.closed = None
                if event.role == "prove" and (not self.iterations or self.iterations[-1].verdict):
                    self.iterations.append(Iteration())
                session = SessionRecord(event.role, event.prompt, event.elapsed, event.elapsed)
                self.iterations[-1].sessions.append(session)
            case Text() | Call() | Used() | Ended():
                session = self.iterations[-1].sessions[-1]
                session.end = event.elapsed
                if isinstance(event, Used):
                    session.cost = event.cost
                elif isinstance(event, Ended):
                    session.ended = event
                else:
                    session.steps.append(event)
            case Judged():
                self.iterations[-1 if event.iteration is None else event.iteration].verdict = event
                self.closed = None
            case Reflected():
                self.iterations[-1].notes = event.notes
            case Closed():
                self.closed = event


def read_record(path: Path) -> ProblemRecord | None:
    """None if the journal has no whole line yet."""
    try:
        *lines, _ = path.read_bytes().split(b"\n")
    except OSError as error:
        raise LeanMcpError(f"Cannot read {path}: {error.strerror}.") from None
    if not lines:
        return None
    number = 1
    try:
        if orjson.loads(lines[0])["format"] > FORMAT:
            raise LeanMcpError(f"{path} is from a later lean-mcp. Upgrade to open it.")
        record = ProblemRecord(Begun.model_validate_json(lines[0]))
        for line in lines[1:]:
            number += 1
            event = _EVENT.validate_json(line)
            record.add(migrated(event) if isinstance(event, Call) else event)
    except (ValueError, LookupError, TypeError):
        raise LeanMcpError(f"Line {number} of {path} is no record of `lean-mcp prove`.") from None
    return record


def read_run(folder: Path, revisions: Revisions | None = None) -> Iterator[ProblemRecord]:
    """Every problem of a run, which may still be going, in the order of their names."""
    if not (folder / FOLDER).is_dir():
        raise LeanMcpError(f"{folder} is not the --out folder of `lean-mcp prove`.")
    found = map(read_record, sorted((folder / FOLDER).glob("*.jsonl")))
    return (record.revised(revisions or {}) for record in found if record)
