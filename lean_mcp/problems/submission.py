"""Some code, with the locked problem that it is to solve."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from lean_mcp.store.database import Locked
from safeverify.verdict import Verdict


@dataclass(frozen=True)
class Submission:
    locked: Locked
    code: str
    answers: Mapping[str, str] = field(default_factory=dict)
    """Official answers by hole, from the operator's problem set. Never from an agent."""
    hidden_lines: int = 0
    """The lines that we put before the caller's code."""
    for_row: bool = False
    """Of a batch or a reward, to which the settings `all_reasons` and `native_tactics` apply."""

    def located(self, verdict: Verdict) -> Verdict:
        """With the line numbers of the caller's code."""
        moved = (
            replace(v, line=v.line and max(1, v.line - self.hidden_lines))
            for v in verdict.violations
        )
        return replace(verdict, violations=tuple(moved))
