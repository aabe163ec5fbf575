"""Reads Lake's log, to show progress and to place errors. Success is told by exit code alone."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from lean_mcp.errors import Unfinished

_JOB = re.compile(r"\S (\[\d+/\d+\] (?:Built|Building) .*)")
_ENTRY = re.compile(
    r"^(?=(?:error|warning|info|trace): |\S \[\d+/\d+\] |Some required |Failed to )", re.MULTILINE
)
_PLACED = re.compile(r"(.+?\.(?:lean|toml)):(\d+):(\d+): ?(.*)", re.DOTALL)


@dataclass(frozen=True)
class ImportFailure:
    """With no `path`, the fault has no place in another file, and `line` and `column` are 1."""

    path: str | None
    line: int
    column: int
    message: str

    def __str__(self) -> str:
        place = f"{self.path}:" if self.path else ""
        return f"{place}{self.line}:{self.column} error: {self.message}"


class ImportsFailed(Unfinished):
    """A header does not parse, or what it imports does not build or load."""

    def __init__(self, errors: list[ImportFailure]) -> None:
        """The text has the first error, and the last if that has no place: it says what to do."""
        shown = errors[:1] + [error for error in errors[1:][-1:] if not error.path]
        more = [f"There are {left} more errors."] if (left := len(errors) - len(shown)) else []
        super().__init__("\n".join([*map(str, shown), *more]))
        self.errors = errors


def report_progress(progress: Callable[[str], None]) -> Callable[[str], None]:
    """A line handler that passes on the jobs that Lake finished."""

    def on_line(line: str) -> None:
        if job := _JOB.match(line):
            progress(job[1])

    return on_line


def entries(log: str, level: str) -> Iterator[ImportFailure]:
    """The messages of one level (`error`, `warning` or `info`), with paths as Lake gives them."""
    for entry in _ENTRY.split(log):
        if entry.startswith(f"{level}: "):
            text = entry.removeprefix(f"{level}: ").rstrip()
            if match := _PLACED.match(text):
                path, line, column, message = match.groups()
                yield ImportFailure(path, int(line), int(column) + 1, message)
            else:
                yield ImportFailure(None, 1, 1, text)


def failures(log: str, display: Callable[[Path], str]) -> list[ImportFailure]:
    """The errors in a log. Those with no place are dropped when others, their causes, have one."""
    errors = list(entries(log, "error"))
    placed = [
        replace(e, path=display(Path(e.path)), message=e.message.removeprefix("error: "))
        for e in errors
        if e.path
    ]
    return list(dict.fromkeys(placed or errors))
