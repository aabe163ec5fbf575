"""Counts and times calls, for `lean-mcp status` and the metrics."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lean_mcp.server.daemon.messages import Latency

_KEPT_TIMES = 1000


@dataclass
class TimedCall:
    outcome: str = "cancelled"


class Stats:
    def __init__(self) -> None:
        self.running: Counter[Hashable] = Counter()
        """Each agent's unfinished calls, those that answered RUNNING included."""
        self.observers: list[Callable[[str, str, float], None]] = []
        self._calls: Counter[str] = Counter()
        self._seconds: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_KEPT_TIMES))

    @contextmanager
    def timed(self, name: str) -> Iterator[TimedCall]:
        """Records the block as one call, with the outcome that the block sets."""
        began, call = time.monotonic(), TimedCall()
        try:
            yield call
        finally:
            seconds = time.monotonic() - began
            self._calls[name] += 1
            self._seconds[name].append(seconds)
            for observe in self.observers:
                observe(name, call.outcome, seconds)

    def latencies(self) -> dict[str, Latency]:
        """Of each tool's latest calls."""
        found = {}
        for tool, seconds in sorted(self._seconds.items()):
            times = sorted(seconds)
            p50, p99 = (round(1000 * times[int(share * len(times))], 1) for share in (0.5, 0.99))
            found[tool] = Latency(self._calls[tool], p50, p99)
        return found
