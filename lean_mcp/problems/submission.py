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
    first_error: bool = False
    """Lean stops at its first error, which is then the verdict's only reason."""

    def located(self, verdict: Verdict) -> Verdict:
        """With the line numbers of the caller's code."""
        moved = (
            replace(v, line=v.line and max(1, v.line - self.hidden_lines))
            for v in verdict.violations
        )
        return replace(verdict, violations=tuple(moved))
