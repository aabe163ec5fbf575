"""Operations that run a theorem with another proof, and leave the text as it is.

Offsets in them are bytes from the start of the theorem's body.
"""

import msgspec

from lean_mcp.engine.operations.racing import RaceTactics
from lean_mcp.engine.operations.request import Request, Wire
from lean_mcp.engine.results import CommandResult


class ParsedNode(msgspec.Struct, array_like=True):
    kind: str
    """Empty for a keyword or a symbol."""
    start: int
    stop: int
    children: "list[ParsedNode]"


class TacticPass(Wire):
    """One run of a tactic. After `<;>`, a tactic runs once for each goal."""

    start: int
    stop: int
    heartbeats: int
    before: int
    after: int | None
    """How many goals it left. None if it failed, as one inside `try` may."""
    goal: int
    """A hash of the goals before it, which is the same in another run."""
    target: int
    """A hash of what the first goal claims. It means nothing in another run."""
    idle: bool | None
    """It left the goals as they were."""
    unused: bool
    """It only added hypotheses of which the finished term has no need."""


class RehearsedRun(Wire):
    result: CommandResult
    heartbeats: int
    """Of the whole command, with the kernel and the linters, in the unit of `maxHeartbeats`."""
    tree: ParsedNode
    passes: list[TacticPass]
    binders: list[list[tuple[int, int]]]
    """For each `(a b : T)` of the signature, its bytes in the text and then those of its names."""
    axioms: list[str]
    unused: list[tuple[str, bool]]
    """The binders that neither the claim nor the proof needs, and whether each is a hypothesis."""


class Rehearsed(Wire):
    run: RehearsedRun | None = None
    """None if it is no theorem or example, or if the paste does not parse as its body."""


class Rehearse(Request[Rehearsed]):
    """Elaborates a theorem with `paste` in the place of its body, which has the bytes `over`."""

    op = "rehearse"
    feature = "tidying"
    line: int
    over: tuple[int, int]
    paste: str
    heartbeats: int | None = None
    """Lowers `maxHeartbeats`."""


class RaceFromStep(RaceTactics):
    """A race on the goal before the tactic at `step`, in such a paste. It needs no `steps`."""

    op = "raceFromStep"
    feature = "tidying"
    over: tuple[int, int]
    paste: str
    step: int
