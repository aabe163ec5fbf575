"""What every kind of search takes and returns."""

from dataclasses import dataclass
from pathlib import Path

from lean_mcp.engine.operations.searching import Signature
from lean_mcp.engine.source import Source


@dataclass(frozen=True)
class Query:
    text: str
    limit: int
    file: Source | None = None
    timeout: float | None = None
    folder: Path | None = None  # keeps a search by text to this folder


@dataclass(frozen=True)
class Hit:
    """A declaration, a line of source, or a line together with the declaration around it."""

    name: str | None = None
    signature: str | None = None  # binders and type, without the name
    module: str | None = None
    deprecated: bool = False
    replacement: str | None = None
    path: str | None = None
    line: int | None = None
    text: str | None = (
        None  # the matching line, a sentence of its docstring, or a service's description
    )
    needs_import: bool = False  # the file does not import `module`
    tactic: str | None = None  # a use of it on the goal, which Lean has run
    goals: tuple[str, ...] = ()  # what that tactic leaves
    state: str | None = None
    missing: bool = False  # a remote service knows the name and this project does not

    @classmethod
    def of(cls, found: Signature) -> "Hit":
        return cls(found.name, found.signature, found.module, found.deprecated, found.replacement)


@dataclass(frozen=True)
class Results:
    """Hits, best first. `notes` say what was not searched, or how to ask better."""

    hits: tuple[Hit, ...]
    more: bool = False
    notes: tuple[str, ...] = ()
