"""Changes to the proofs of a text, and the guard that they change no statement.

Each mode of `lean_fix` is a `Mode`, such as `mend` in `mend.py` and `tidy` in `tidy.py`:

    async def mend(ws: Workspace, revision: Revision) -> None

It reads `revision.source`, works only where `revision.covers` allows, and calls `revision.adopt`
with each set of rewrites that it has compiled, for instance as `revision.trial(rewrites)`. It
never writes a file. It may be cancelled at any time, and should return once `seconds_left` is 0:
what it has adopted by then is kept. The caller checks the result, guards it and writes it.
"""

import textwrap
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field, replace

import anyio

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.proof_steps import CommandMeaning, ListStatements
from lean_mcp.engine.source import Source, position_of


@dataclass(frozen=True)
class Rewrite:
    """Puts `text` in the place of the characters from `start` to `stop`."""

    start: int
    stop: int
    text: str
    what: str = ""
    """A few words for the reply, such as "`linarith` → `nlinarith`". Empty: it is not listed."""

    def overlaps(self, other: "Rewrite") -> bool:
        return self.start < other.stop and other.start < self.stop


@dataclass(frozen=True)
class LineNote:
    """Something that a mode did or saw, at a line of the new text."""

    line: int
    what: str


def rewritten(text: str, rewrites: Iterable[Rewrite]) -> str:
    """The text after all of them. Their offsets are those of `text`, and they must not overlap."""
    pieces, at = [], 0
    for rewrite in _ordered(rewrites):
        assert at <= rewrite.start <= rewrite.stop <= len(text), "rewrites overlap"
        pieces += [text[at : rewrite.start], rewrite.text]
        at = rewrite.stop
    return "".join([*pieces, text[at:]])


def moved(offset: int, rewrites: Iterable[Rewrite]) -> int:
    """Where an offset is after the rewrites. One inside a rewrite goes to its start."""
    shift = 0
    for rewrite in _ordered(rewrites):
        if offset < rewrite.stop or offset == rewrite.start:
            return min(offset, rewrite.start) + shift
        shift += len(rewrite.text) - (rewrite.stop - rewrite.start)
    return offset + shift


def hung(tactics: str, column: int) -> str:
    """Tactics for a place with so many characters before it in its line."""
    return textwrap.indent(tactics, " " * column)[column:]


def _ordered(rewrites: Iterable[Rewrite]) -> list[Rewrite]:
    return sorted(rewrites, key=lambda rewrite: (rewrite.start, rewrite.stop))


def variant(source: Source, text: str, purpose: str = "tried") -> Source:
    """Another text in a document of its own. Lean reuses the results of what the two share."""
    return replace(source, text=text, document=f"{source.document} {purpose}", base=source.document)


@dataclass
class Revision:
    """A text that a mode is working on, with all that it has changed so far."""

    source: Source
    scope: tuple[int, int] | None = None
    """The offsets of the one declaration to work on. They follow the rewrites."""
    deadline: float = float("inf")
    """By `anyio.current_time`."""
    timeout: float | None = None
    """For one check."""
    rounds: list[list[Rewrite]] = field(default_factory=list)
    _changes: list[tuple[int, str]] = field(default_factory=list)
    _remarks: list[tuple[int, str]] = field(default_factory=list)

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - anyio.current_time(), 0)

    def covers(self, offset: int) -> bool:
        return self.scope is None or self.scope[0] <= offset <= self.scope[1]

    def trial(self, rewrites: Iterable[Rewrite]) -> Source:
        """The text with these rewrites, to check. It is the same document, as after an edit."""
        return replace(self.source, text=rewritten(self.source.text, rewrites))

    def adopt(self, rewrites: Iterable[Rewrite]) -> None:
        """Their offsets are those of `source`, which is then the new text."""
        made = _ordered(rewrites)
        self.source = self.trial(made)
        self.rounds.append(made)
        self._changes += [(rewrite.start, rewrite.what) for rewrite in made if rewrite.what]
        self._changes = [(moved(at, made), what) for at, what in self._changes]
        self._remarks = [(moved(at, made), what) for at, what in self._remarks]
        if self.scope:
            self.scope = (moved(self.scope[0], made), moved(self.scope[1] + 1, made) - 1)

    def remark(self, offset: int, what: str) -> None:
        """Tells the user of something that was not changed, such as an unused hypothesis."""
        self._remarks.append((offset, what))

    @property
    def changes(self) -> list[LineNote]:
        return self._on_lines(self._changes)

    @property
    def changed_offsets(self) -> list[int]:
        return sorted(at for at, _ in self._changes)

    @property
    def remarks(self) -> list[LineNote]:
        return self._on_lines(self._remarks)

    def _on_lines(self, notes: list[tuple[int, str]]) -> list[LineNote]:
        ordered = sorted(notes, key=lambda note: note[0])
        return [LineNote(position_of(self.source.text, at)[0], what) for at, what in ordered]


Mode = Callable[[Workspace, Revision], Awaitable[None]]


async def statements_of(
    ws: Workspace, source: Source, timeout: float | None = None
) -> list[CommandMeaning]:
    """What `changed_statement` compares. After a check of `source`, nothing runs again."""
    return (await ws.engine.call(ListStatements(), source, timeout)).statements


def changed_statement(before: list[CommandMeaning], after: list[CommandMeaning]) -> str | None:
    """The first command that differs in more than its proofs, if there is one.

    Lean must parse the same commands, with the same text outside their bodies. Each constant must
    keep its elaborated type, and each definition that compiled must keep its value.
    """
    old, new = ([c for c in commands if not c.remnant] for commands in (before, after))
    # A command may have failed only because of a proof before it.
    revived = {command.text for command in before if command.remnant}
    revived -= {command.text for command in old}
    new = [command for command in new if command.text not in revived]
    for was, now in zip(old, new, strict=False):
        # A definition that no longer compiles has only its type, which differs from its value.
        types, values = dict(now.types), dict(now.types) | dict(now.values)
        if (
            was.text.rstrip() != now.text.rstrip()
            or (was.types and not types)
            or any(types.get(name, meaning) != meaning for name, meaning in was.types)
            or any(values.get(name, meaning) != meaning for name, meaning in was.values)
        ):
            return was.name or f"the command at line {was.line}"
    return None if len(old) == len(new) else "the end of the file"
