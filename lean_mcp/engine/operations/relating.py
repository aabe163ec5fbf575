"""Operations that say what a declaration needs, and which lemmas are about that."""

from collections.abc import Sequence
from typing import Literal

from lean_mcp.engine.operations.request import Request, Wire

_FEATURE = "lean_lookup's show=context"


class NeededConstant(Wire):
    name: str
    """As the kernel has it, so a private name has its prefix."""
    module: str
    depth: int
    """How many definitions lie between it and the statement."""
    role: Literal["own", "library", "common", "bundle"]
    """`common` is the toolchain's. `bundle` is the project's, and only leads to some fields."""
    defined: bool
    """It has a source text of its own, unlike a field or a constructor."""
    concluded: bool
    fields: list[str]
    """Those that are needed, if others are `unused`."""
    unused: int


class Needs(Wire):
    name: str
    module: str
    theorem: bool
    terms: list[NeededConstant]
    """The nearest first."""
    complete: bool
    imported: list[str]


class FindNeeds(Request[Needs | None]):
    """For the constant `name`, or the declaration `around` a line."""

    op = "needs"
    feature = _FEATURE
    built: bool
    """Whether to read only the imports, among which is the request's own module."""
    project: Sequence[str]
    name: str | None
    around: int | None


class RelatedLemma(Wire):
    name: str
    module: str
    line: int | None
    """Only for one of the `home` module."""
    mentions: list[int]
    """Indices of the request's terms."""
    others: int
    """How many other constants of the project it mentions."""
    size: int
    """How many constants it mentions in all."""
    blank: bool
    """Its whole proof is `sorry`."""


class FindLemmas(Request[list[RelatedLemma]]):
    """All of `home`, and those of `modules` and the text that mention a subject."""

    op = "lemmas"
    feature = _FEATURE
    built: bool
    project: Sequence[str]
    modules: Sequence[str]
    home: str
    terms: Sequence[tuple[str, str]]
    """Names with their modules."""
    subjects: int
    """How many of the terms, from the first on, are subjects."""


class ConstantDetails(Wire):
    name: str
    """As it is written."""
    signature: str | None
    """Without the name."""
    lines: tuple[int, int, int] | None
    unfinished: bool
    """It rests on a `sorry`, or on a declaration with an error."""
    deprecated: bool


class ReadDetails(Request[list[ConstantDetails | None]]):
    """Those in `signed` get a signature, as it reads in the namespace of the constant `within`."""

    op = "details"
    feature = _FEATURE
    built: bool
    names: Sequence[str]
    signed: Sequence[str]
    within: str
