"""The operation that runs many tactics on one goal at once."""

from collections.abc import Sequence

from lean_mcp.engine.operations.request import Request, Wire


class Move(Wire):
    """Tactics, which may have several lines, and their limit in the unit of `maxHeartbeats`."""

    tactic: str
    heartbeats: int


class Entrant(Wire):
    """Runs `opener`, then gives each goal that it leaves to the first closer that closes it."""

    opener: Move
    closers: tuple[Move, ...] = ()
    misses: int = 0
    """How many goals may stay open before the closers give up on the rest."""


class Moved(Wire):
    error: str | None = None
    """None for a success. It is empty unless the race was `verbose`."""
    parsed: bool = True
    exhausted: bool = False
    """It ran out of heartbeats."""
    suggestion: str | None = None
    heartbeats: int = 0
    cites: Sequence[str] = ()
    """The constants in the proofs that it finished."""


class Subgoal(Wire):
    tried: list[Moved]
    """The closers in their order. If the goal is `closed`, the last one did it."""
    closed: bool
    text: str
    """An open goal, if the race was `verbose` or the entrant allows `misses`."""


class Finish(Wire):
    opener: Moved
    goals: list[Subgoal]
    idle: bool
    """The opener left the goal as it was."""
    milliseconds: int

    @property
    def won(self) -> bool:
        return self.opener.error is None and all(goal.closed for goal in self.goals)


class Raced(Wire):
    found: list[Finish | None] | None = None
    """For each entrant, unless it was stopped or never started. None if no goal was reached."""


class RaceTactics(Request[Raced]):
    """As `TrySteps`, with a race on the first goal in the place of the last step.

    It only proposes: a winner has not met the kernel, or the text around the place.
    """

    op = "race"
    feature = "automation and checked fixes"
    line: int
    column: int | None
    steps: Sequence[str]
    entrants: Sequence[Entrant]
    milliseconds: int
    lanes: int
    """How many entrants run at a time."""
    patience: int | None
    """Milliseconds that a winner waits for the entrants before it. None: a win ends nothing."""
    verbose: bool
