"""Samples, and the Markdown table that is made of them."""

import math
import os
import platform
import statistics
from collections import defaultdict
from dataclasses import dataclass, field

import psutil

OURS = "lean-mcp"
HEADING = (
    "| job | lean-mcp: median (p90) | against | its median (p90) | ratio | samples | answers |\n"
    "|---|---|---|---|---|---|---|"
)


def machine() -> str:
    memory = psutil.virtual_memory().total / 2**30
    return f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GB"


@dataclass
class Row:
    """One job. A ratio is the other party's median over ours, so more is better for us."""

    job: str
    unit: str = "s"
    samples: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    wrong: list[tuple[str, str]] = field(default_factory=list)  # who, and what they got wrong

    def add(self, who: str, value: float) -> None:
        self.samples[who].append(value)

    def expect(self, who: str, right: bool, what: str) -> None:
        if not right:
            self.wrong.append((who, what))

    def lines(self) -> list[str]:
        ours = self.samples[OURS]
        blamed = sorted({who for who, _ in self.wrong})
        answers = f"WRONG: {', '.join(blamed)}" if blamed else "right"
        others = [
            [who, self._summary(values), _ratio(values, ours)]
            for who, values in self.samples.items()
            if who != OURS
        ]
        return [
            f"| {' | '.join([self.job, self._summary(ours), *other, str(len(ours)), answers])} |"
            for other in others or [["", "", ""]]
        ]

    def _summary(self, values: list[float]) -> str:
        p90 = sorted(values)[math.ceil(0.9 * len(values)) - 1]
        return f"{self._amount(statistics.median(values))} ({self._amount(p90)})"

    def _amount(self, value: float) -> str:
        if self.unit != "s":
            return f"{value:.0f} {self.unit}"
        return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.1f} ms"


def _ratio(theirs: list[float], ours: list[float]) -> str:
    ratio = statistics.median(theirs) / statistics.median(ours)
    return f"{ratio:.0f}x" if ratio >= 20 else f"{ratio:.2f}x"
