"""The verdict on a folder, with how far its targets have come."""

from dataclasses import dataclass

from safeverify.verdict import Answer, Rule, Status, Verdict, Violation


@dataclass(frozen=True)
class FileViolation(Violation):
    path: str | None = None


@dataclass(frozen=True)
class OpenTarget:
    name: str
    path: str
    line: int
    waits_on: str = ""
    """If it has no `sorry` of its own: the declaration whose `sorry` it rests on."""


@dataclass(frozen=True)
class FolderVerdict:
    targets: tuple[str, ...]
    violations: tuple[FileViolation, ...] = ()
    """The `sorry` of an open target is not among them."""
    proved: tuple[str, ...] = ()
    disproved: tuple[str, ...] = ()
    open: tuple[OpenTarget, ...] = ()
    """In the order of the locked build. A target that breaks a rule is in none of the three."""
    built: bool = True
    """If not, the violations are Lean's errors and no target was looked at."""
    answers: tuple[Answer, ...] = ()
    axioms: tuple[str, ...] = ()
    certificates: tuple[str, ...] = ()

    @property
    def status(self) -> Status:
        if self.violations or len(self.proved) + len(self.disproved) != len(self.targets):
            return Status.REJECTED
        if self.answers:
            return Status.NEEDS_REVIEW
        return Status.DISPROVED if self.disproved else Status.ACCEPTED

    def as_verdict(self) -> Verdict:
        """For a receipt."""
        message = f"{len(self.open)} of {len(self.targets)} targets rest on sorry"
        unfinished = (FileViolation(Rule.SORRY, None, message),) if self.open else ()
        return Verdict(
            self.status,
            (*self.violations, *unfinished),
            self.proved,
            self.disproved,
            self.answers,
            self.axioms,
            self.certificates,
        )
