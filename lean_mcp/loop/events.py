"""The events that `lean-mcp prove` records, one on each line of a problem's journal.

Their JSON is a stored format. No event holds a hidden answer, unless the agent found it.
"""

from typing import Any, Literal

from pydantic import BaseModel, Field

from lean_mcp.store.receipt import folder_judge_version, judge_version
from safeverify.verdict import Status

FORMAT = 1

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
    """The first line of a journal."""

    kind: Literal["problem"] = "problem"
    format: int = FORMAT
    id: str
    statement: str
    """The whole file, as the agent first saw it."""
    targets: list[str] = []
    informal: str = ""
    folder: str | None = None
    """Set if the problem is a folder. A verdict's source is then its changed files, as JSON."""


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
    """The agent called a tool: one of ours, or with `--allow-shell` one of its own."""

    kind: Literal["call"] = "call"
    tool: str
    arguments: dict[str, Any]
    reply: str
    status: str = ""
    """The reply's status, such as PASS or OPEN. The agent's own tools have none."""
    waiting: dict[str, list[str]] = {}
    """From `lean_plan`: each goal that the call sketched, and the open lemmas that it needs."""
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
        judges = (judge_version(), folder_judge_version())
        return self.status is not Status.REJECTED and self.receipt.get("judge") not in judges

    @property
    def settled(self) -> int:
        """How many targets it found proved or disproved."""
        return sum(len(self.receipt.get(key, ())) for key in ("proved", "disproved"))

    @property
    def certified(self) -> bool:
        """It holds only under `allow_bv_decide`."""
        return "certificates" in self.receipt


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
