"""Counts and times tool calls, for `lean-mcp status` and the metrics."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass

_KEPT_TIMES = 1000


@dataclass(frozen=True)
class Latency:
    calls: int
    p50_ms: float
    p99_ms: float


class Stats:
    def __init__(self) -> None:
        self.running: Counter[Hashable] = Counter()
        """Each agent's unfinished calls, those that answered RUNNING included."""
        self.observers: list[Callable[[str, str, float], None]] = []
        self._calls: Counter[str] = Counter()
        self._seconds: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_KEPT_TIMES))

    def record(self, tool: str, outcome: str, seconds: float) -> None:
        self._calls[tool] += 1
        self._seconds[tool].append(seconds)
        for observe in self.observers:
            observe(tool, outcome, seconds)

    def latencies(self) -> dict[str, Latency]:
        """Of each tool's latest calls."""
        found = {}
        for tool, seconds in sorted(self._seconds.items()):
            times = sorted(seconds)
            p50, p99 = (round(1000 * times[int(share * len(times))], 1) for share in (0.5, 0.99))
            found[tool] = Latency(self._calls[tool], p50, p99)
        return found
