"""The operations for a rename or a move. Offsets are bytes."""

from collections.abc import Sequence
from typing import Literal

from lean_mcp.engine.operations.request import Request, Wire
from lean_mcp.engine.results import Note


class NameUse(Wire):
    """A name, or the part of one that Lean resolved by itself, such as the `size` of `a.size`."""

    start: int
    stop: int
    kind: Literal["constant", "binder", "guess", "local", "namespace", "unknown"]
    """A `binder` declares a constant. A `guess` is one that Lean never elaborated there."""
    name: str
    """The full name that it means, without the prefix of a private one."""
    module: str | None
    receiver: int | None
    """For a name after a dot, where the term before the dot starts. `.name` has the dot's place."""
    abbreviation: bool
    """It stands for a field and its value at once, as in `{ x, y }`."""


class NamedConstant(Wire):
    name: str
    module: str
    private: bool
    is_type: bool = False
    """It is a type or a predicate, so dot notation looks in its namespace."""
    is_instance: bool = False


class VariableBinder(Wire):
    span: tuple[int, int]
    binds: list[str]
    instance: bool


class CommandNames(Wire):
    start: int
    """Before `first` if the parser skipped some text."""
    first: int
    stop: int
    kind: str
    namespace: str
    scopes: list[str]
    """The name of each section and namespace that is open after it, the outermost first."""
    declared: list[NamedConstant]
    fingerprint: str
    """Of its statements and definitions."""
    errors: list[Note]
    parsed: bool
    sorry: bool
    mentions: list[NameUse] | None
    """None unless they were asked for."""
    binders: list[VariableBinder]
    private: list[tuple[int, int]]
    """Where it has that keyword."""
    local: bool
    """It is notation or an attribute that ends with its section."""
    derives: bool
    attributes: bool
    uses_subject: bool
    needs: list[NamedConstant]
    """For one that declares a subject: the constants of its terms and of its syntax."""

    @property
    def title(self) -> str:
        """What a reply calls it."""
        names = [constant.name for constant in self.declared]
        return f"`{min(names, key=len)}`" if names else "the command"


class FileNames(Wire):
    header: list[Note]
    """Its errors."""
    header_end: int
    commands: list[CommandNames]
    """The last is the end of the text, or a command such as `#exit`."""
    exports: dict[str, list[str]]
    """If `imports` were asked for: each imported module, with those that it passes on."""


class ReadNames(Request[FileNames]):
    """A command has its mentions if it has one of the `words`, or declares a subject."""

    op = "commandNames"
    feature = "lean_refactor"
    worth_saving = False  # The text or its imports are about to change.
    words: Sequence[str] = ()
    subjects: Sequence[str] = ()
    alike: Sequence[str] = ()
    """The names that fingerprints do not tell apart, the longest first."""
    imports: bool = False


class CompareCompiled(Request[list[str]]):
    """The declarations whose meaning differs in two versions of a module. It needs no imports."""

    op = "compareCompiled"
    before: Sequence[str]
    """A compiled file, and that of its patch."""
    after: Sequence[str]
    alike: Sequence[str] = ()
