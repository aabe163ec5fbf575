"""The figures of a finished batch. Rows that were not judged are counted, and are in no rate."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from lean_mcp.batch.first_errors import (
    FirstErrors,
    UnlockedStatement,
    first_errors,
    invalid_statements,
)
from lean_mcp.batch.row_store import RowStore
from lean_mcp.problems.rows import LAYERS, Word

_STATEMENTS_SHOWN = 10


def pass_at(k: int, attempts: int, passed: int) -> float:
    """The chance that k attempts, drawn without replacement, include one that passed."""
    return 1 - math.comb(attempts - passed, k) / math.comb(attempts, k)


@dataclass(frozen=True)
class PassAt:
    k: int
    rate: float
    problems: int
    """Those with at least k judged attempts. For any other there is no unbiased estimate."""


@dataclass(frozen=True)
class Summary:
    rows: int
    resumed: int
    """How many of the rows an earlier run had finished."""
    seconds: float
    verdicts: dict[str, int]
    judged: int
    layers: dict[str, float]
    problems: int
    pass_at: list[PassAt]
    first_errors: list[FirstErrors]
    """The commonest kinds of first reason among the rejected rows."""
    timeouts: int
    invalid_statements: list[UnlockedStatement]

    @classmethod
    def of(cls, store: RowStore, ks: Sequence[int], resumed: int, seconds: float) -> "Summary":
        """With no `ks`: the powers of two, and the most attempts that a problem has."""
        verdicts: Counter[str] = Counter(dict.fromkeys(get_args(Word), 0))
        passed: Counter[str] = Counter()
        for verdict, layers, count in store.outcomes():
            verdicts[verdict] += count
            passed.update(dict.fromkeys(LAYERS[:layers], count))
        tallies = list(store.tallies())
        judged = sum(n * ids for n, _, ids in tallies)
        most = max((n for n, _, _ in tallies), default=0)
        rates = []
        for k in sorted(set(ks) or {most, *(1 << i for i in range(most.bit_length()))}):
            if problems := sum(ids for n, _, ids in tallies if n >= k):
                total = sum(ids * pass_at(k, n, c) for n, c, ids in tallies if n >= k)
                rates.append(PassAt(k, total / problems, problems))
        return cls(
            store.count,
            resumed,
            round(seconds, 2),
            dict(verdicts),
            judged,
            {layer: passed[layer] / judged for layer in LAYERS if judged},
            sum(ids for _, _, ids in tallies),
            rates,
            *first_errors(store.lines("REJECTED")),
            invalid_statements(store),
        )

    def text(self) -> str:
        counts = ", ".join(f"{count} {word}" for word, count in self.verdicts.items() if count)
        earlier = f" ({self.resumed} from an earlier run)" if self.resumed else ""
        lines = [f"{self.rows} rows{earlier} in {self.seconds:.1f} s: {counts}"]
        for layer, rate in self.layers.items():
            lines.append(f"{layer.replace('_', ' '):<15}{rate:7.1%} of {self.judged} attempts")
        for at in self.pass_at:
            lines.append(f"{f'pass@{at.k}':<15}{at.rate:7.1%} of {at.problems} problems")
        if self.judged:
            lines.append(
                f"{'timed out':<15}{self.timeouts / self.judged:7.1%} of {self.judged} attempts"
            )
        lines += self._failures()
        if self.verdicts["INVALID"]:
            lines.append("INVALID rows are in no rate. Their reasons say what is wrong with them.")
        if self.verdicts["FAULT"]:
            lines.append("FAULT rows are in no rate. Run the same command again to retry them.")
        return "\n".join(lines)

    def _failures(self) -> Iterator[str]:
        if self.first_errors:
            yield "The commonest first errors:"
        for found in self.first_errors:
            yield f"{found.rows:>7}  {found.kind} (as in row {found.example})"
        if invalid := self.invalid_statements:
            yield f"Statements that could not be locked: {len(invalid)}"
        for statement in invalid[:_STATEMENTS_SHOWN]:
            yield f"  {statement.id}: {statement.cause}"
        if invalid[_STATEMENTS_SHOWN:]:
            yield "  --json lists them all."
