"""What `lean-mcp prove` records: for each problem a journal, `RUN/records/NAME.jsonl`.

A journal is a list of events that only grows. Its first line holds the format. `ProblemRecord` is
the sum of those events, for readers and for the loop itself, so a resumed run is in the state that
a reader sees.

A last line without its newline was cut off by a kill, and does not count. No event holds a
hidden answer, unless the agent found it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import orjson
from pydantic import BaseModel, Field, TypeAdapter

from lean_mcp.errors import LeanMcpError
from lean_mcp.store.receipt import judge_version, sha256
from safeverify.verdict import Status

FORMAT = 1
FOLDER = "records"

Role = Literal["prove", "reflect"]
Ending = Literal["finished", "turns", "budget", "transient", "lasting", "interrupted"]
Outcome = Literal["solved", "review", "budget", "invalid", "fault"]


class Cost(BaseModel, frozen=True):
    input_tokens: int = Field(0, ge=0)
    """Those that were not read from the provider's cache."""
    cached_tokens: int = Field(0, ge=0)
    output_tokens: int = Field(0, ge=0)
    dollars: float | None = Field(None, ge=0, allow_inf_nan=False)
    """None if it is not known. A sum has the dollars that are."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.cached_tokens + self.output_tokens

    def __add__(self, other: "Cost") -> "Cost":
        known = [cost.dollars for cost in (self, other) if cost.dollars is not None]
        return Cost(
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            dollars=sum(known) if known else None,
        )


class _Event(BaseModel):
    elapsed: float = 0
    """Seconds spent on the problem so far, without the time between a kill and its resumption."""


class Begun(_Event):
    kind: Literal["problem"] = "problem"
    format: int = FORMAT
    id: str
    statement: str
    """The whole file, as the agent first saw it."""
    targets: list[str] = []
    informal: str = ""


class Opened(_Event):
    """The problem is locked. This is written again each time that the run resumes."""

    kind: Literal["opened"] = "opened"
    name: str
    """Its name in the tools and in the store."""
    working_file: str
    project: str
    """The project that the agent works in, and the file of its problem store."""
    store: str
    agent: str
    model: str | None = None
    at: float
    """Unix time."""


class Started(_Event):
    """A session: one run of the agent, with a fresh context. The events up to `Ended` are its."""

    kind: Literal["session"] = "session"
    role: Role
    prompt: str


class Text(_Event):
    """The model said this."""

    kind: Literal["text"] = "text"
    text: str


class Call(_Event):
    kind: Literal["call"] = "call"
    tool: str
    arguments: dict[str, Any]
    reply: str
    is_error: bool = False
    seconds: float = 0


class Used(_Event):
    """The session's cost so far. It takes the place of the session's earlier ones."""

    kind: Literal["usage"] = "usage"
    cost: Cost


class Ended(_Event):
    kind: Literal["ended"] = "ended"
    how: Ending
    error: str = ""


class Judged(_Event):
    """The loop submitted for the agent. This closes an iteration."""

    kind: Literal["verdict"] = "verdict"
    status: Status
    reply: str
    source: str
    receipt: dict[str, Any]
    basis: str = ""
    """A hash of the judge, the imports and the policy. A resumed run judges again if it differs."""
    iteration: int | None = None
    """Set if it takes the place of that iteration's earlier verdict. They count from 0."""

    @property
    def outdated(self) -> bool:
        """Another version of the judge passed it, so it does not count."""
        return self.status is not Status.REJECTED and self.receipt.get("judge") != judge_version()


Revisions = dict[str, Judged]
"""Verdicts to take in place of outdated ones, by `ProblemRecord.key`."""


class Reflected(_Event):
    """The notes that the next iteration starts from."""

    kind: Literal["notes"] = "notes"
    notes: str


class Closed(_Event):
    """A larger budget reopens a problem that was closed for `budget`. Any resumption tries one
    that was `invalid` again, or one that could not be judged through a `fault` of ours."""

    kind: Literal["outcome"] = "outcome"
    outcome: Outcome
    reason: str = ""


class Tick(_Event):
    """Only the time has moved on."""

    kind: Literal["tick"] = "tick"


Event = Begun | Opened | Started | Text | Call | Used | Ended | Judged | Reflected | Closed | Tick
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
            if (old := iteration.verdict) and old.outdated:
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
            record.add(_EVENT.validate_json(line))
    except (ValueError, LookupError, TypeError):
        raise LeanMcpError(f"Line {number} of {path} is no record of `lean-mcp prove`.") from None
    return record


def read_run(folder: Path, revisions: Revisions | None = None) -> Iterator[ProblemRecord]:
    """Every problem of a run, which may still be going, in the order of their names."""
    if not (folder / FOLDER).is_dir():
        raise LeanMcpError(f"{folder} is not the --out folder of `lean-mcp prove`.")
    found = map(read_record, sorted((folder / FOLDER).glob("*.jsonl")))
    return (record.revised(revisions or {}) for record in found if record)
