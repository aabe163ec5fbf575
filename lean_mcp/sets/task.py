"""What every format is read into."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Task:
    id: str
    statement: str
    """The whole file, as an agent may see it."""
    targets: tuple[str, ...] = ()
    answers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The official term for each answer hole. For the judge only."""
    informal: str = ""
    code: str | None = None
    """An attempt, as a whole file, if the row has one."""
    context: str | None = None
    """The file, from the project's root, whose options and module name the statement needs."""
    path: Path | None = None
    line: int = 1
    """With `path`, where it was read. Tasks of one Lean file have the lines of their targets."""
    folder: str | None = None
    """If a folder of the project is the problem, its path. The statement then only names it."""
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    """With `folder`, the whole project's."""


@dataclass(frozen=True)
class BadRow:
    path: Path
    line: int
    reason: str
    id: str | None = None
    fault: bool = False
    """Lean did not finish reading it, so another try may succeed."""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.reason}"


Record = tuple[int, object] | BadRow
"""A row as its file has it, with its line."""
