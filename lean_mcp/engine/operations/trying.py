"""Operations that try something on a goal or a statement, and leave the text as it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from lean_mcp.engine.operations.checking import Checked
from lean_mcp.engine.operations.request import Request, Wire
from lean_mcp.engine.results import CommandResult

ONLY_SORRY = "closes the goal only with `sorry`"
"""The error of a tried tactic that gives up, as the worker words it."""


class Tried(Wire, kw_only=True):
    """What the last step did, and the place where it ran."""

    line: int
    column: int
    ends: list[tuple[int, int]]
    """Where a paste may end, the nearest first."""
    term: bool
    """The place takes a term, and not a tactic."""
    hole: bool
    """The place is a `sorry`."""
    others: bool
    """Other goals may be waiting behind this one."""
    command: CommandResult
    """The command as it is written."""
    data: bool = False
    """The goal is no proposition, so later commands can see the term."""
    before: list[str] = msgspec.field(default_factory=list)
    goals: list[str]
    admitted: list[str] = msgspec.field(default_factory=list)
    """What the steps gave up on with `sorry`, while goals remain."""
    error: str | None
    error_name: str | None = None
    suggestion: str | None = None
    objection: str | None = None
    """Why a closed goal cannot be trusted while the declaration has an error."""
    axioms: dict[str, str | None]
    """For a closed goal: each axiom, with a constant that uses it."""


@dataclass(frozen=True)
class NoPlace:
    """There is no `sorry`, tactic or proof there."""


@dataclass(frozen=True)
class NotReached:
    """An earlier error keeps Lean from the place."""

    command: CommandResult


@dataclass(frozen=True)
class NotParsed:
    error: str


TryReply = Tried | NoPlace | NotReached | NotParsed


class _NotTried(Wire):
    missing: bool = False
    unreached: CommandResult | None = None
    syntax: str | None = None


class TrySteps(Request[TryReply]):
    """Runs tactics one after another on the first goal at a place."""

    op = "try"
    line: int
    column: int | None
    steps: Sequence[str]

    def read(self, reply: bytes) -> TryReply:
        why = self.decode(reply, _NotTried)
        if why.missing:
            return NoPlace()
        if why.unreached is not None:
            return NotReached(why.unreached)
        return self.decode(reply, Tried) if why.syntax is None else NotParsed(why.syntax)


class Pasted(Wire):
    command: CommandResult | None = None
    """None if the text does not parse there, or changes how the text around it parses."""
    spreads: bool = False
    """Later commands could see the difference, so only a check of the whole text is certain."""


class PasteOver(Request[Pasted]):
    """Elaborates one command with `paste` in the place of the bytes `over`."""

    op = "try"
    feature = "the check of a paste in its command alone"
    line: int
    over: tuple[int, int]
    paste: str


class PasteAside(Request[Pasted]):
    """As `PasteOver`, on a thread that the worker leaves behind if the call is cancelled."""

    op = "aside"
    feature = "the fixes that come with errors"
    line: int
    over: tuple[int, int]
    paste: str


class CheckAside(Request[Checked]):
    """As `PasteAside`, with a check of the whole text."""

    op = "aside"
    feature = PasteAside.feature
    over: tuple[int, int]
    paste: str
    whole: bool = True


class Effort(Wire):
    """How to search for a counterexample, and for how long."""

    values: Mapping[str, Sequence[str]]
    """By the head of a type."""
    settling: Sequence[str]
    contradicting: Sequence[str]
    libraries: Sequence[str]
    milliseconds: int
    heartbeats: int
    guesses: int
    proofs: int
    failures: int
    work: int
    points: int


class ValuesTried(Wire):
    values: str | None
    """Those for which the goal is false."""
    assumed: list[str]
    """The hypotheses that were not checked."""
    tested: int


class Refutation(Wire):
    found: ValuesTried | None = None


class RefuteGoal(Request[Refutation]):
    """As `TrySteps`, with a search for a counterexample in the place of the last step."""

    op = "try"
    feature = "counterexamples"
    line: int
    column: int | None
    steps: Sequence[str]
    effort: Effort


class Sign(Wire):
    """A reason to think that the declaration `name` does not say what was meant."""

    name: str
    kind: str
    text: str = ""


class Signs(Wire):
    signs: list[Sign]


class VetStatements(Request[Signs]):
    """Looks for a counterexample to each theorem, and with `all` for every other sign too."""

    op = "vet"
    feature = "statement checks"
    names: Sequence[str]
    all: bool
    effort: Effort
