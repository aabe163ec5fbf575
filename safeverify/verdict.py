"""The outcome of judging, and the operator's choices that bear on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

STANDARD_AXIOMS = frozenset({"propext", "Classical.choice", "Quot.sound"})
SORRY = "sorryAx"


class Status(StrEnum):
    ACCEPTED = "ACCEPTED"
    DISPROVED = "DISPROVED"
    NEEDS_REVIEW = "NEEDS_REVIEW"
    REJECTED = "REJECTED"

    @property
    def solved(self) -> bool:
        return self in (Status.ACCEPTED, Status.DISPROVED)


class Rule(StrEnum):
    ERROR = "error"
    EXIT = "exit"
    PRELUDE = "prelude"
    IMPORT = "import"
    SKIP_KERNEL = "skip-kernel"
    MISSING = "missing"
    STATEMENT = "statement"
    DEFINITION = "definition"
    DISPROOF = "disproof"
    SORRY = "sorry"
    AXIOM = "axiom"
    NATIVE = "native"
    UNSAFE = "unsafe"
    KERNEL = "kernel"
    # Only under the strict policy:
    OPAQUE = "opaque"
    SYNTAX = "syntax"
    VARIABLE = "variable"
    SHADOWING = "shadowing"
    INSTANCE = "instance"
    # The check could not be finished:
    TIMEOUT = "timeout"
    CRASH = "crash"
    DATA = "data"
    ENVIRONMENT = "environment"


@dataclass(frozen=True)
class Violation:
    rule: Rule
    line: int | None
    message: str
    details: tuple[str, ...] = ()


@dataclass(frozen=True)
class Answer:
    """What a submission put into an answer hole."""

    name: str
    value: str
    needs_review: bool
    sources: tuple[str, ...] = ()
    """For the reviewer: its definition and the new ones that it uses, as written."""


@dataclass(frozen=True)
class Verdict:
    status: Status
    violations: tuple[Violation, ...] = ()
    proved: tuple[str, ...] = ()
    disproved: tuple[str, ...] = ()
    answers: tuple[Answer, ...] = ()
    axioms: tuple[str, ...] = ()
    certificates: tuple[str, ...] = ()
    """The axioms of `bv_decide` whose certificates the judge checked. They are not in `axioms`."""

    @classmethod
    def rejected(cls, *violations: Violation) -> "Verdict":
        ordered = sorted(dict.fromkeys(violations), key=lambda v: v.line or 0)
        return cls(Status.REJECTED, tuple(ordered))


@dataclass(frozen=True)
class Policy:
    strict: bool = False
    axioms: frozenset[str] = frozenset()
    """Imported axioms to allow beside the standard three."""
    answers: Mapping[str, str] = field(default_factory=dict)
    """For an answer hole, the Lean term that is accepted without review."""
    bv_decide: bool = False
    """An axiom is allowed if the judge finds it true by its LRAT certificate."""
