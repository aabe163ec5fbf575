"""Operations for problems and plans. They elaborate a text afresh, and keep no document."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from pydantic import ValidationError

from lean_mcp.engine.operations.request import Counted, Request, Wire, WorkerFailure
from lean_mcp.engine.results import Note
from lean_mcp.errors import Unfinished
from safeverify.worker_export import Export


class ExportOptions(Wire):
    """`Payload` in the Lean library `Exporter`. By default the text is held against no problem."""

    problem: bool = False
    """The text is a problem: mark its blanks, and say what each declaration uses."""
    own_folders: Sequence[str] = ()
    """Where the project's own modules are compiled to."""
    watched: Sequence[str] = ()
    """The kinds of syntax to report."""
    wanted: Sequence[str] = ()
    """Constants of the project's own imports to include even if nothing uses them."""
    known: Sequence[str] = ()
    """The fingerprints of statements that need not be printed."""
    compared: Sequence[str] | None = None
    """If given, only statements with these names are printed."""
    holes: Sequence[str] = ()
    """The definitions whose values are answers."""
    claims: bool = False
    """Also describe what the text claims without naming it, such as its examples."""
    pinned: Sequence[str] = ()
    """Modules of the project that count as a library, with all that they import."""
    signatures: Sequence[tuple[str, Sequence[str]]] | None = None
    """In a variant of a problem: the binders that each declaration was locked with."""


class Exported(Counted):
    export: Export
    messages: list[Note]


class _Messages(Wire):
    messages: list[Note] = msgspec.field(default_factory=list)
    stopped_at: Note | None = None


class FirstError(Unfinished):
    """Lean was told to stop at the text's first error, and met this one."""

    def __init__(self, error: Note) -> None:
        super().__init__(error.text)
        self.line = error.line


class ExportText(Request[Exported]):
    """The text's declarations as data for the judge."""

    op = "export"
    export: ExportOptions = msgspec.field(default_factory=ExportOptions)
    resume: bool = False
    """Do not run again the commands that the worker's last text also started with."""
    beside: str | None = None
    """The file next to which `include_str` and `bv_check` look."""
    lint: bool = False
    first_error: bool = False
    """Raise `FirstError` as soon as an error is certain. The fallback goes on to the end."""
    native: bool = False
    """Mathlib's tactics may run as native code, where that gives what plain Lean gives."""

    def read(self, reply: bytes) -> Exported:
        said = self.decode(reply, _Messages)
        if said.stopped_at:
            raise FirstError(said.stopped_at)
        try:
            export = Export.model_validate_json(reply)
        except ValidationError as invalid:
            raise WorkerFailure(str(invalid)) from None
        return Exported(export, said.messages)


class ParsedCommand(msgspec.Struct, frozen=True):
    role: Literal["theorem", "definition", "query", "other"]
    kind: str
    name: str
    start: int
    head: int
    """After the docstring and modifiers."""
    body: int
    stop: int
    stub: bool
    """Its body is `sorry` and nothing else."""
    attributes: bool
    local: bool
    words: frozenset[str]
    depth: int
    """How many sections and namespaces are open before it."""
    scopes: tuple[str, ...]
    """Their names after it, the innermost first."""


class ParsedCommands(Wire):
    commands: tuple[ParsedCommand, ...]
    imports: tuple[str, ...]
    broken: bool
    """It has a syntax error, so the commands are a guess."""
    header_end: int = msgspec.field(name="header_end")


class ParseCommands(Request[ParsedCommands]):
    """How `code` divides into commands after the text, or with no code how the text does."""

    op = "commands"
    feature = "lean_plan"
    code: str | None = None


class Gap(msgspec.Struct, frozen=True):
    """A `sorry`, and its goal as the parts of a lemma."""

    start: int
    stop: int
    tactic: bool
    error: str = ""
    """Why it cannot be a lemma."""
    binders: tuple[str, ...] = ()
    claim: str = ""
    arguments: tuple[str, ...] = ()
    renamed: bool = False
    """Some arguments have no name that can be written until `expose_names` has run."""
    universes: tuple[str, ...] = ()
    included: tuple[str, ...] = ()
    """The section variables that `include` would add to the lemma's own binders."""
    rest: bool = False
    """It is a `stop`, which stands for all the goals there."""


class Gaps(Wire):
    sorries: list[Gap]


class LiftSorries(Request[Gaps]):
    """For the commands that start at these bytes."""

    op = "lift"
    feature = "lean_plan's action `lift`"
    starts: Sequence[int] = msgspec.field(name="bytes")
