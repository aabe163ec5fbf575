"""What an operation answers. Commands load this, so it imports nothing of the server."""

from typing import Literal, Self

from msgspec import Struct, field

ReplyStatus = Literal[
    "PASS",
    "SORRY",
    "FAIL",
    "TIMEOUT",
    "RUNNING",
    "GOALS",
    "NO_GOALS",
    "SOLVED",
    "PROGRESS",
    "FOUND",
    "NONE",
    "OPEN",
    "INVALID",
    "LEGAL",
    "ILLEGAL",
    "ACCEPTED",
    "DISPROVED",
    "NEEDS_REVIEW",
    "REJECTED",
    "CLEAN",
    "REVIEW",
    "NOTES",
    "done",
    "error",
    "refused",
]
"""A word in capitals is also the first word of a tool's text. `done` is for a batch, whose rows
each have a result of their own. `refused` means that a limit was reached, and nothing was done."""

STATUS_KEY = "lean-mcp/status"
"""Where the `_meta` of an MCP result has the status."""


class Reply(Struct, frozen=True):
    """Code reads the status. The text is for the model or the user."""

    status: ReplyStatus
    text: str
    waiting: dict[str, list[str]] = field(default_factory=dict)
    """From `lean_plan`: each goal that the call sketched, and the open lemmas that it needs."""

    @classmethod
    def of(cls, status: ReplyStatus, summary: str = "", *lines: str) -> Self:
        """A text whose first line is the status and the summary."""
        return cls(status, "\n".join([f"{status} {summary}" if summary else status, *lines]))

    @property
    def is_error(self) -> bool:
        return self.status in ("error", "refused")
