"""State handles: short names for a goal, or for the end of a snippet.

A handle is a recipe, not a thing inside a worker, so any worker can replay it. One that points
into a file follows the file as it is edited, and ends when its own line changes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from lean_mcp.engine.source import Source, difference
from lean_mcp.errors import LeanMcpError

_KEPT_STATES = 4000
_KEPT_CHARS = 16 << 20


@dataclass(frozen=True)
class Goal:
    """The goal at a place, after some tactics."""

    where: Path | Source
    line: int
    column: int | None
    steps: tuple[str, ...] = ()


State = Goal | Source


def _snippet(state: State) -> Source | None:
    where = state.where if isinstance(state, Goal) else state
    return where if isinstance(where, Source) else None


def _size(state: State) -> int:
    return len(snippet.text) if (snippet := _snippet(state)) else 0


class States:
    def __init__(self, numbers: Iterator[int], read: Callable[[str], Source]) -> None:
        """`read` gives a file as it is now."""
        self._numbers = numbers
        self._read = read
        self._states: dict[str, State] = {}
        self._names: dict[State, str] = {}
        self._texts: dict[Path, str] = {}
        """The version of each file that its goals' lines refer to."""
        self._chars = 0

    def goal(self, source: Source, line: int, column: int, steps: tuple[str, ...] = ()) -> str:
        if source.path is None or source.document != str(source.path):
            return self.name(Goal(source, line, column, steps))
        self._follow(source.path, source.text)
        return self.name(Goal(source.path, line, column, steps))

    def name(self, state: State) -> str:
        name = self._names.get(state) or f"s{next(self._numbers)}"
        self._forget(name)
        self._keep(name, state)
        while len(self._states) > _KEPT_STATES or (self._chars > _KEPT_CHARS + _size(state)):
            self._forget(next(iter(self._states)))
        return name

    def snippet(self, name: str) -> Source:
        state = self._find(name)
        if isinstance(state, Goal):
            raise LeanMcpError(f"{name} is a goal. Give it to lean_try.")
        return state

    def find_goal(self, name: str) -> tuple[Source, Goal]:
        state = self._find(name)
        if isinstance(state, Source):
            raise LeanMcpError(f"{name} is the end of a snippet. Give it to lean_run.")
        if isinstance(state.where, Source):
            return state.where, state
        source = self._read(str(state.where))
        self._follow(state.where, source.text)
        moved = self._find(name)
        assert isinstance(moved, Goal)
        return source, moved

    def _find(self, name: str) -> State:
        if state := self._states.get(name.strip("[] ")):
            return state
        raise LeanMcpError(
            f"There is no state {name[:40]}: its line was edited, or it has expired. "
            "lean_compile and lean_run give current ones."
        )

    def _follow(self, path: Path, text: str) -> None:
        old, self._texts[path] = self._texts.get(path, text), text
        if old == text:
            return
        start, old_stop, new_stop = difference(old, text)
        first = old.count("\n", 0, start) + 1
        last = first + old.count("\n", start, old_stop)
        shift = text.count("\n", start, new_stop) - (last - first)
        last_column = old_stop - old.rfind("\n", 0, old_stop)
        same_column = last_column == new_stop - text.rfind("\n", 0, new_stop)
        later = {
            name: state
            for name, state in self._states.items()
            if isinstance(state, Goal) and state.where == path and state.line >= first
        }
        for name in later:
            self._forget(name)
        for name, goal in later.items():
            after = goal.line == last and same_column and (goal.column or 0) >= last_column
            if goal.line > last or after:
                self._keep(name, replace(goal, line=goal.line + shift))

    def _keep(self, name: str, state: State) -> None:
        self._states[name], self._names[state] = state, name
        self._chars += _size(state)

    def _forget(self, name: str) -> None:
        if state := self._states.pop(name, None):
            self._names.pop(state, None)
            self._chars -= _size(state)
