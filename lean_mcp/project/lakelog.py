"""Reads Lake's log, to show progress and to place errors. Success is told by exit code alone."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

_JOB = re.compile(r"\S (\[\d+/\d+\] (?:Built|Building) .*)")
_ENTRY = re.compile(
    r"^(?=(?:error|warning|info|trace): |\S \[\d+/\d+\] |Some required |Failed to )", re.MULTILINE
)
_PLACED = re.compile(r"(.+?\.(?:lean|toml)):(\d+):(\d+): (.*)", re.DOTALL)


@dataclass(frozen=True)
class ImportFailure:
    """With no `path`, the fault has no place in another file, and `line` and `column` are 1."""

    path: str | None
    line: int
    column: int
    message: str


class ImportsFailed(Exception):
    def __init__(self, errors: list[ImportFailure]) -> None:
        super().__init__(
            "\n".join(
                f"{e.path}:{e.line}:{e.column} error: {e.message}" if e.path else e.message
                for e in errors
            )
        )
        self.errors = errors


def report_progress(progress: Callable[[str], None]) -> Callable[[str], None]:
    """A line handler that passes on the jobs that Lake finished."""

    def on_line(line: str) -> None:
        if job := _JOB.match(line):
            progress(job[1])

    return on_line


def failures(log: str, display: Callable[[Path], str]) -> list[ImportFailure]:
    """The errors in a log. Those with no place are dropped when others, their causes, have one."""
    placed, loose = [], []
    for entry in _ENTRY.split(log):
        if entry.startswith("error: "):
            text = entry.removeprefix("error: ").rstrip()
            if match := _PLACED.match(text):
                path, line, column, message = match.groups()
                message = message.removeprefix("error: ")
                placed.append(
                    ImportFailure(display(Path(path)), int(line), int(column) + 1, message)
                )
            else:
                loose.append(ImportFailure(None, 1, 1, text))
    return list(dict.fromkeys(placed or loose))
