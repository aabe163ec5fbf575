"""A text for Lean to elaborate, and the difference between two versions of one."""

from dataclasses import dataclass, replace
from pathlib import Path

from lean_mcp.project.header import Header
from lean_mcp.project.lake import Setup


@dataclass(frozen=True)
class Source:
    text: str
    """With `\\n` line ends, as Lean reads it."""
    path: Path | None = None
    """Decides the options and the module name."""
    document: str | None = None
    """The name under which a worker keeps the results. None keeps nothing."""
    base: str | None = None
    """Another document that starts with the same text."""
    hidden_lines: int = 0
    """The lines of context before a snippet. Replies count lines from the end of these."""
    lakefile_options: bool = True
    """False leaves every option at Lean's default, as `lake env lean` does."""


@dataclass(frozen=True)
class Opening:
    """What decides the processes that can serve it."""

    header: Header
    path: Path | None
    lakefile_options: bool = True

    def adjusted(self, setup: Setup) -> Setup:
        return setup if self.lakefile_options else replace(setup, options={})


def normalise(text: str) -> str:
    return text.replace("\r\n", "\n") if "\r" in text else text  # The test is much faster.


def same_text(one: str, other: str) -> bool:
    """Whether they differ only in their line ends, or in the spaces at their very end."""
    return normalise(one).rstrip() == normalise(other).rstrip()


def difference(old: str, new: str) -> tuple[int, int, int]:
    """`(start, old_stop, new_stop)`: the texts differ only between `start` and their stops."""
    from rapidfuzz.distance import Postfix, Prefix

    start = Prefix.similarity(old, new)
    same_end = min(Postfix.similarity(old, new), len(old) - start, len(new) - start)
    return start, len(old) - same_end, len(new) - same_end


def offset_of(text: str, position: tuple[int, int]) -> int:
    """The offset of a line and column."""
    line, column = position
    return len(text) - len(text.split("\n", line - 1)[-1]) + column - 1


def position_of(text: str, offset: int) -> tuple[int, int]:
    """The line and column of an offset."""
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)


def byte_of(text: str, offset: int) -> int:
    return len(text[:offset].encode())
