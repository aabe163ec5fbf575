"""One piece of work for the background process: a tool call, a shell command or an HTTP request.

`calls.py` admits it and `jobs.py` runs it. They know nothing of it but what it declares here.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from lean_mcp.api.workspace import Workspace
from lean_mcp.server.reply import Reply

Work = Callable[[Workspace], Awaitable[Reply]]


@dataclass(frozen=True)
class FileEdit:
    paths: tuple[str, ...] = ()
    """The files that it names. Empty if it finds them as it works, as a refactoring does."""
    new: tuple[str | None, ...] = ()
    """The text that it puts in each. None, or none at all, if a second write does no harm."""


@dataclass(frozen=True)
class Once:
    """A change that must not be made a second time, if the call is run or sent again."""

    change: object
    """Equal for two calls of a tool that ask for the same change. An edit's files are left out,
    since a path has many spellings."""
    report: Work
    """Describes the present state, in place of a second run."""


@dataclass(frozen=True)
class Effects:
    """What a call touches. The defaults are those of one that only reads files."""

    problem: str | None = None
    """The stored problem that it is about."""
    stores: bool = False
    """It saves a receipt, a note or a step of a plan."""
    new_statement: bool = False
    """It brings a statement, in place of one that is locked already."""
    edit: FileEdit | None = None
    once: Once | None = None
    finishes_edits_of: str | None = None
    """A file or a folder. The agent's edits of it that answered RUNNING are written first."""
    batch: bool = False
    """Each row's result holds for the moment of its check. A change does not start it again."""


@dataclass(frozen=True)
class Operation:
    name: str
    run: Work
    effects: Effects = Effects()
    arguments: object = None
    """A later call with the same name and equal arguments picks this one up."""
