"""The messages on a project's socket. Each is a line of JSON.

The process sends a `Greeting`, and the client sends one `Request`. A line from the process that
starts with `#` is progress for the user.

`Status`, `Retire` and `Stop` also go to processes of other versions, so their form and their
answers must stay readable. The others only go to a process that runs the client's own code.
"""

from typing import Literal

from msgspec import Struct

from lean_mcp.search.kinds import Kind

PROGRESS = b"#"


class HostStart(Struct):
    """What a new process reads on stdin."""

    settings: dict[str, object]
    listener: int
    """The descriptor of its socket."""
    detach: bool
    for_mcp: bool
    """Whether its first client speaks MCP."""


class Greeting(Struct):
    pid: int


class _Request(Struct, tag_field="want", tag=str.lower):
    pass


class Mcp(_Request):
    """MCP follows, in both directions."""


class Status(_Request):
    """The answer is a `ServerStatus`."""


class Retire(_Request):
    """Asks the process to exit if nobody uses it. The answer is a `Departure`."""


class Stop(_Request):
    """Tells the process to exit. The answer is a `Departure`."""


class CheckCommand(_Request):
    path: str
    profile: bool
    json: bool


class FixCommand(_Request):
    path: str
    declaration: str | None
    mode: Literal["mend", "isolate", "tidy"]
    undo: bool
    json: bool


class AuditCommand(_Request):
    path: str
    base: str
    json: bool
    html: bool
    """Whether the text of the reply is an `AuditView`, as JSON."""


class VerifyCommand(_Request):
    problem: str
    submission: str
    targets: list[str]
    json: bool


class SearchCommand(_Request):
    query: str
    kind: Kind
    path: str | None
    line: int | None
    limit: int
    json: bool


class EditedHook(_Request):
    """Checks a file as `lean_compile` does, so the answer may be RUNNING."""

    path: str


class StopHook(_Request):
    """The answer is OPEN if one of these problems is unproved."""

    problems: list[str]


Command = (
    CheckCommand | FixCommand | AuditCommand | VerifyCommand | SearchCommand | EditedHook | StopHook
)
"""Its answer is a `Reply`. A path is absolute, or relative to the project."""
Request = Mcp | Status | Retire | Stop | Command


class Departure(Struct):
    leaves: bool


class Latency(Struct):
    calls: int
    p50_ms: float
    p99_ms: float


class WorkerUsage(Struct):
    pid: int
    state: str
    memory: int
    documents: int


class ServerStatus(Struct):
    pid: int
    version: str
    url: str | None
    seconds: int
    clients: int
    memory: int
    workers: list[WorkerUsage]
    max_workers: int
    budget: int
    running: int
    queued: int
    latencies: dict[str, Latency]
    judges: list[WorkerUsage] = []
    """A server of an earlier release lists none."""
