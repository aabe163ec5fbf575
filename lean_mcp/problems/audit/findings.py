"""The result of an audit. `lean-mcp audit --json` prints these fields."""

from dataclasses import dataclass, field
from typing import Literal

from lean_mcp.project.lakelog import ImportFailure

AuditStatus = Literal["CLEAN", "REVIEW", "FAIL"]
ReviewKind = Literal[
    "changed",
    "removed",
    "sorry",
    "axiom",
    "native",
    "configuration",
    "unchecked",
    "renamed",
    "moved",
]
"""In the order in which they are listed."""


@dataclass(frozen=True)
class AuditedName:
    """A declaration, at its place in the working files."""

    name: str
    path: str
    line: int
    rests_on: list[str] = field(default_factory=list)
    """For one that is new or filled: `sorry`, `native evaluation` or the names of axioms."""


@dataclass(frozen=True)
class ReviewItem:
    """Something that a person must read. What was removed has its place in the base."""

    kind: ReviewKind
    name: str
    path: str
    line: int
    note: str = ""
    before: str = ""
    after: str = ""
    """Source text, without a theorem's proof. If that is the same, it is as Lean elaborated it."""
    dependents: list[AuditedName] = field(default_factory=list)
    """Those whose meaning changed through it, or that rest on it."""


@dataclass(frozen=True)
class Audit:
    status: AuditStatus
    base: str
    """The commit's hash."""
    path: str = ""
    """The file or folder that was audited, if not the whole project."""
    review: list[ReviewItem] = field(default_factory=list)
    filled: list[AuditedName] = field(default_factory=list)
    """They had a `sorry` of their own in the base, and have none now."""
    added: list[AuditedName] = field(default_factory=list)
    restated: list[AuditedName] = field(default_factory=list)
    """Their statements are other terms, which the kernel finds equal."""
    errors: list[ImportFailure] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """Unchanged files that build neither now nor in the base, and that `lake build` skips."""
    modules: int = 0
    rechecked: int = 0
    """How many declarations the kernel checked again, with Lean's auxiliaries."""
