"""A module as it is now, and what its importers load in its place."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from lean_mcp.engine.builds.built_results import quoted_words
from lean_mcp.engine.builds.compiled import Compiled
from lean_mcp.engine.builds.sources import OwnModule
from lean_mcp.engine.operations.building import Changes, Patched
from lean_mcp.engine.operations.checking import Checked
from lean_mcp.engine.results import Stopped
from lean_mcp.project.lake import ImportFailure, Setup
from lean_mcp.system.stamps import Stamps


@dataclass(frozen=True, eq=False)
class Version:
    module: OwnModule
    imports: tuple["Version", ...]
    compiled: Compiled | None = None
    """None if it cannot be imported."""
    patched: Patched | None = None
    checked: Checked | None = None
    """A worker's results on this text. None for one that Lake has built, or that is not reached."""
    faults: tuple[ImportFailure, ...] = ()
    """Why Lean did not get through it."""
    stopped: Stopped | None = None
    """The fault, if it was a timeout or a crash."""

    def __post_init__(self) -> None:
        # Computed now, since those of its imports are. Later it could recurse too deeply.
        _ = self.below, self.approximate, self.blocked_by, self.quoted

    @cached_property
    def errors(self) -> tuple[ImportFailure, ...]:
        """Its own, without a path."""
        return (*self.faults, *(self.checked.errors if self.checked else ()))

    @property
    def lasting(self) -> bool:
        """Whether the same text on the same imports would give it again."""
        return not (self.faults or (self.checked and self.checked.volatile))

    @cached_property
    def below(self) -> frozenset[Patched]:
        """The patches of all that it imports."""
        return patches_of(self.imports)

    @cached_property
    def approximate(self) -> bool:
        """Whether its compiled file can differ from Lake's in a proof, or rests on one that can."""
        own = self.patched is not None or (self.compiled is not None and not self.compiled.exact)
        return own or any(version.approximate for version in self.imports)

    @cached_property
    def quoted(self) -> frozenset[str]:
        """Its `quoted_words`, and those of all that it imports."""
        return quoted_words(self.module.text).union(*(version.quoted for version in self.imports))

    @cached_property
    def blocked_by(self) -> Path | None:
        """The failed module that keeps Lean from starting on this one."""
        missing = (version for version in self.imports if version.compiled is None)
        return next((version.blocked_by or version.module.path for version in missing), None)


def patches_of(versions: Iterable[Version]) -> frozenset[Patched]:
    """Theirs, and those of all that they import."""
    return frozenset(p for v in versions for p in (*v.below, v.patched) if p is not None)


def reached(tops: Iterable[Version]) -> list[Version]:
    """These and all that they import, in the order of their names."""
    seen = dict.fromkeys(tops)
    pending = list(seen)
    for version in pending:
        pending += (new for new in version.imports if new not in seen)
        seen |= dict.fromkeys(version.imports)
    return sorted(seen, key=lambda version: version.module.name)


def changes_of(versions: list[Version]) -> Changes | None:
    """For a worker that has imported all of these."""
    patches = [version.patched for version in versions if version.patched]
    modules = [version.module.name for version in versions if version.approximate]
    # Above a failed import nothing passes, and Lake has no answer to differ from.
    if not modules or (not patches and any(version.errors for version in versions)):
        return None
    # A draft lists the axioms that the patches below it had then.
    outdated = any(v.compiled.patches - v.below for v in versions if v.compiled)
    stale = outdated or not all(p.same_axioms for p in patches)
    return Changes([p.patch for p in patches], modules, stale)


def loading(setup: Setup, compiled: list[Compiled]) -> Setup:
    """The setup of a process that imports these versions of the project's modules."""
    files = Stamps(c.olean for c in compiled)
    intact = all(c.intact for c in compiled)
    return replace(
        setup,
        stamp=" ".join(sorted(c.id for c in compiled)),
        artifacts={c.module.name: c.files for c in compiled if c.private},
        unchanged=lambda: intact and files.current(),
    )
