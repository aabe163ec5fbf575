"""Races tactics on a goal, on all the free cores. Automation and fixes find their proposals so."""

from collections.abc import Sequence

from lean_mcp.api.states import Goal
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.racing import Entrant, Finish, RaceTactics
from lean_mcp.engine.source import Source

GRACE_SECONDS = 5
_MOST_LANES = 16


def free_lanes(ws: Workspace) -> int:
    return max(1, min(ws.pool.free_cores(), _MOST_LANES))


async def race(
    ws: Workspace,
    source: Source,
    goal: Goal,
    entrants: Sequence[Entrant],
    seconds: float,
    *,
    patience: float | None = 0.1,
    verbose: bool = False,
) -> list[Finish | None]:
    """Each entrant's result, or None if it did not finish or Lean does not reach the goal.

    The race ends `patience` seconds after a win at the latest. Raises `Unsupported` on the
    fallback, and `Unfinished` if Lean is stopped.
    """
    request = RaceTactics(
        goal.line,
        goal.column,
        (*goal.steps, "skip"),
        entrants,
        milliseconds=max(1, round(seconds * 1000)),
        lanes=free_lanes(ws),
        patience=None if patience is None else round(patience * 1000),
        verbose=verbose,
    )
    reply = await ws.engine.call(request, source, tactic_timeout=seconds + GRACE_SECONDS)
    return reply.found or [None] * len(entrants)
