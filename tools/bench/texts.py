"""The Lean texts that jobs work on: real files with places to edit, and generated ones.

Places are found by layout, which is enough here: every job checks the servers' answers, and a
real file is used only if plain `lean` accepts it.
"""

import re
from dataclasses import dataclass
from pathlib import Path

_THEOREM = re.compile(r"(@\[[^\]]*\] )?(public )?(protected |private )?(theorem|lemma) ")
_TACTIC = re.compile(r"  [a-z]")


@dataclass(frozen=True)
class Proof:
    """A top-level theorem with a tactic block. All are indexes into the file's lines."""

    start: int
    first_tactic: int
    end: int  # the blank line that follows it


@dataclass(frozen=True)
class Change:
    """The arguments of `lean_edit`: `old` is on the line with this number."""

    line: int
    old: str
    new: str

    def write(self, path: Path) -> None:
        lines = path.read_text(encoding="utf-8").split("\n")
        lines[self.line - 1] = lines[self.line - 1].replace(self.old, self.new, 1)
        path.write_text("\n".join(lines), encoding="utf-8")


@dataclass(frozen=True)
class Source:
    label: str
    lines: tuple[str, ...]

    def proofs(self) -> list[Proof]:
        found = []
        lines, in_comment = self.lines, 0
        for start, line in enumerate(lines):
            if not in_comment and _THEOREM.match(line):
                end = start + 1
                while end < len(lines) and lines[end].startswith(" "):
                    end += 1
                opener = next((n for n in range(start, end) if ":=" in lines[n]), end - 1)
                first = opener + 1
                while first < end and lines[first].startswith("  --"):
                    first += 1
                if (
                    first < end < len(lines) - 1
                    and lines[opener].endswith(":= by")
                    and _TACTIC.match(lines[first])
                    and not lines[end]
                    and not lines[end + 1].startswith(" ")
                ):
                    found.append(Proof(start, first, end))
            in_comment += line.count("/-") - line.count("-/")
        return found

    def middle_proofs(self) -> list[Proof]:
        proofs = self.proofs()
        return proofs[len(proofs) * 2 // 5 : len(proofs) * 3 // 5 + 1]

    def with_lines(self, at: int, *new: str) -> "Source":
        """The first new line gets the number `at + 1`."""
        return Source(self.label, (*self.lines[:at], *new, *self.lines[at:]))

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def generated(lines: int) -> Source:
    """Theorems of five lines each, every one citing the one before."""
    text = ["theorem step0 (a b : Nat) (h : a ≤ b) : a ≤ b + 0 := h", ""]
    for n in range(1, lines // 5):
        text += [
            f"theorem step{n} (a b : Nat) (h : a ≤ b) : a ≤ b + {n} := by",
            f"  have earlier := step{n - 1} a b h",
            "  apply Nat.le_trans earlier",
            "  exact Nat.add_le_add_left (by decide) b",
            "",
        ]
    return Source(f"{lines:,}-line generated file", (*text, ""))


def long_proof(steps: int, last: str) -> str:
    body = [
        f"  have h{n} : (a + {n}) % 7 + (b + {n}) % 5 < 11 := by omega\n  clear h{n}"
        for n in range(steps)
    ]
    return "\n".join(["theorem long (a b : Nat) : a + b = b + a := by", *body, f"  {last}", ""])
