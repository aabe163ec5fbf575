"""What all problems of a run share."""

from collections.abc import Callable
from dataclasses import dataclass, field

from lean_mcp.loop.budget import Budget
from lean_mcp.loop.run_folder import RunFolder
from lean_mcp.loop.session import Agent
from lean_mcp.settings import Settings


@dataclass
class RunConfig:
    settings: Settings
    """The operator's, with the answers that the agents' workspaces do not get."""
    agent: Agent
    budget: Budget
    folder: RunFolder
    show: Callable[[str], None]
    turns: int
    jobs: int
    retries: int
    back_off: float
    shell: bool
    dollars: dict[str, float] = field(default_factory=dict)
    """Spent so far, by problem."""

    @property
    def total_dollars(self) -> float:
        """What the whole run has spent so far."""
        return sum(self.dollars.values())
