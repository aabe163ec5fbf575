"""The goals that a search has met, and the ideas that led from one to the next."""

from dataclasses import dataclass, field

from lean_mcp.api.automation.ideas import FoundProof, Idea


@dataclass(eq=False)
class GoalSplit:
    """An idea that left goals open. They are searched one after another."""

    node: "GoalNode"
    idea: Idea
    parts: list[FoundProof | None]
    tried: list[set[str]]
    cost: float

    @property
    def safe(self) -> bool:
        """The side conditions of a rewrite need not hold."""
        return self.idea.safe and not (self.parts[1:] and self.idea.opener.head.startswith("rw"))

    @property
    def lossless(self) -> bool:
        """Even the one goal that a rewrite leaves may be a side condition."""
        return self.idea.safe and not self.idea.opener.head.startswith("rw")


@dataclass(eq=False)
class GoalNode:
    steps: tuple[str, ...]
    """From the goal that was asked for."""
    cost: float = 0
    split: GoalSplit | None = None
    tried: set[str] = field(default_factory=set)
    inductions: int = 0
    solved: bool = False

    @property
    def needed(self) -> bool:
        return not self.solved and (self.split is None or self.split.node.needed)


def best_split(splits: list[GoalSplit]) -> str:
    """The cheapest safe way to split the goal that proved some of the parts."""
    for split in sorted(splits, key=lambda split: split.cost):
        lines = []
        way: GoalSplit | None = split
        while way and way.lossless and (way is split or len(way.parts) == 1):
            lines.append(way.idea.opener.text)
            way = way.node.split
        closers = sorted({part.text for part in split.parts if part and not part.parts})
        if way is None and closers:
            closer = closers[0] if closers[0].split()[0] == "grind" and not closers[1:] else ""
            solving = closer or f"solve | {' | '.join(closers)}"
            return "\n".join([*reversed(lines), f"all_goals try {solving}"])
    return ""
