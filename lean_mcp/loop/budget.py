"""What a problem may cost."""

import math
from dataclasses import dataclass

from lean_mcp.loop.events import Cost


@dataclass(frozen=True)
class Prices:
    """Dollars for a million tokens."""

    input: float
    cached: float
    output: float

    def of(self, cost: Cost) -> Cost:
        dollars = cost.input_tokens * self.input + cost.cached_tokens * self.cached
        dollars += cost.output_tokens * self.output
        return cost.model_copy(update={"dollars": dollars / 1e6})


@dataclass(frozen=True)
class Budget:
    """Each limit is for one problem, over all its sessions, but for `total_dollars`."""

    dollars: float = math.inf
    tokens: float = math.inf
    seconds: float = math.inf
    total_dollars: float = math.inf
    prices: Prices | None = None
    """They take the place of the dollars that the agent reports."""

    @property
    def counts_dollars(self) -> bool:
        return min(self.dollars, self.total_dollars) < math.inf

    def dollars_left(self, cost: Cost, total: float) -> float:
        return min(self.dollars - (cost.dollars or 0), self.total_dollars - total)

    def spent(self, cost: Cost, seconds: float, total: float) -> str:
        """The limit that is reached, if any. `total` is the dollars of the whole run."""
        limits = {
            "--max-dollars": (cost.dollars or 0) >= self.dollars,
            "--max-tokens": cost.tokens >= self.tokens,
            "--max-seconds": seconds >= self.seconds,
            "--total-dollars": total >= self.total_dollars,
        }
        return next((name for name, reached in limits.items() if reached), "")

    def unmeasured(self, cost: Cost) -> str:
        """What a session that did work has failed to report, so that a limit could never bind."""
        if self.counts_dollars and not cost.dollars:
            return "dollars"
        return "tokens" if self.tokens < math.inf and not cost.tokens else ""
