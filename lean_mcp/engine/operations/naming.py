"""Operations that say what a name means in a text, and where it is used."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from lean_mcp.engine.operations.request import Request, Wire

Show = Literal["source", "references", "axioms"]


class Symbol(Wire):
    signature: str
    doc: str | None
    name: str | None = None
    """None for a local variable, a compound term or a piece of syntax."""
    module: str | None = None
    """None for one that the text itself declares."""
    lines: tuple[int, int, int] | None = None
    """The first line of its declaration, the line of its name, and the last."""
    axioms: dict[str, str | None] | None = None
    replacement: str | None = None
    parts: list[str] = msgspec.field(default_factory=list)
    """The signatures of its fields or constructors."""


class Symbols(Wire):
    found: list[Symbol]


class LookUp(Request[Symbols]):
    """What `name` means at `line` or at the end, or without a name what stands at the position."""

    op = "lookup"
    feature = "lean_lookup"
    name: str | None = None
    line: int | None = None
    column: int | None = None
    show: Show | None = None


class LookUpBuilt(Request[Symbols]):
    """What `name` could mean in the request's own module, which the process has imported."""

    op = "lookupBuilt"
    feature = "lean_lookup"
    name: str
    opens: Sequence[str]
    """Names that may be namespaces that the file opens."""


class Uses(Wire):
    lines: list[int]


class FindUses(Request[Uses]):
    """The lines that mention a constant. `word` is the last part of its name."""

    op = "references"
    feature = "references"
    name: str
    word: str
