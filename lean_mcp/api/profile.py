"""Where the time of a check goes, from a separate run with nothing reused or in parallel."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import TimeCommands
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import Source
from lean_mcp.project.lake import ImportsFailed

_SHOWN = 8


@dataclass(frozen=True)
class Timing:
    line: int
    what: str
    milliseconds: float


@dataclass(frozen=True)
class Profile:
    """The slowest first. A tactic's time leaves out the tactics nested in it."""

    declarations: list[Timing]
    tactics: list[Timing]
    stopped: str = ""


async def measure(ws: Workspace, source: Source, timeout: float | None) -> Profile | None:
    try:
        reply = await ws.engine.call(TimeCommands(), Source(source.text, source.path), timeout)
    except ImportsFailed:
        return None
    except Stopped as cause:
        return Profile([], [], cause.description)
    data = source.text.encode()

    def timing(start: int, stop: int, nanoseconds: int, name: str = "") -> Timing:
        first_line = data[start:stop].partition(b"\n")[0].decode()
        return Timing(data.count(b"\n", 0, start) + 1, name or first_line, nanoseconds / 1e6)

    commands = [(b.at - a.at, a.command) for a, b in pairwise(reply.starts)]
    commands.sort(key=lambda pair: -pair[0])
    own: Counter[tuple[int, int]] = Counter()
    # Tactics arrive as they end, so those nested in one are on top of the stack.
    ended: list[tuple[int, int, int]] = []
    for start, stop, took in reply.tactics:
        own[start, stop] += took
        while ended and start < ended[-1][0] and ended[-1][1] <= stop:
            own[start, stop] -= ended.pop()[2]
        ended.append((start, stop, took))
    return Profile(
        [timing(c.head, c.end, took, c.name) for took, c in commands[:_SHOWN]],
        [timing(start, stop, took) for (start, stop), took in own.most_common(_SHOWN)],
    )
