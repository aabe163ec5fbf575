"""Reads Lake's log, to show progress and to place errors. Success is told by exit code alone."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import msgspec

from lean_mcp.errors import Unfinished
from lean_mcp.project.header import name_parts

BYTE_ORDER_MARK = "the text starts with a byte-order mark, which Lean rejects. Save it without one"
_JOB = re.compile(r"\S (\[\d+/\d+\] (?:Built|Building) .*)")
_REPLAYED = re.compile(r"^[^\s✖] \[\d+/\d+\] Replayed (.*?)(?: \(\d[^(]*\))?$", re.MULTILINE)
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


def stale_modules(log: str) -> set[tuple[str, ...]]:
    """The modules that a build with `--no-build` has stopped at."""
    return {name_parts(line[2:]) for line in log.splitlines() if line.startswith("- ")}


def current_modules(log: str) -> set[tuple[str, ...]]:
    """The modules that a build with `--verbose` has found up to date."""
    return {*map(name_parts, _REPLAYED.findall(log))}


class _Logged(msgspec.Struct):
    level: Literal["trace", "info", "warning", "error"]
    message: str


class _Trace(msgspec.Struct):
    log: list[_Logged]
    synthetic: bool = False
    """The compiled files came from a cache, without the messages."""


def traced_messages(
    trace: Path, root: Path, source: Path
) -> list[tuple[Literal["info", "warning", "error"], ImportFailure]] | None:
    """The messages that Lake has kept of a module's build. None unless all have their places."""
    try:
        kept = msgspec.json.decode(trace.read_bytes(), type=_Trace)
    except (OSError, msgspec.DecodeError):
        return None
    found = []
    for entry in kept.log:
        if entry.level != "trace":
            match = _PLACED.match(entry.message)
            if match is None or (root / match[1]).resolve() != source.resolve():
                return None
            place = ImportFailure(None, int(match[2]), int(match[3]) + 1, match[4])
            found.append((entry.level, place))
    return None if kept.synthetic else found


def failures(log: str, display: Callable[[Path], str]) -> list[ImportFailure]:
    """The errors in a log. Those with no place are dropped when others, their causes, have one."""
    errors = list(entries(log, "error"))
    placed = [
        replace(e, path=display(Path(e.path)), message=e.message.removeprefix("error: "))
        for e in errors
        if e.path
    ]
    return list(dict.fromkeys(placed or errors))
