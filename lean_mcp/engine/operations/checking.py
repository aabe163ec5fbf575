"""Operations that read a text: its header, its messages, its goals and its declarations."""

from collections.abc import Sequence
from typing import Any

from lean_mcp.engine.operations.request import Counted, Request, Wire
from lean_mcp.engine.results import CommandResult, Note
from lean_mcp.project.header import Header, Import
from lean_mcp.project.lake import ImportFailure, Setup
from lean_mcp.project.lakefile import Options


class ModuleImport(Wire):
    """Lean's `Import`."""

    module: str
    is_exported: bool
    is_meta: bool
    import_all: bool


def header_of(is_module: bool, imports: Sequence[ModuleImport]) -> Header:
    listed = (Import(i.module, i.is_exported, i.is_meta, i.import_all) for i in imports)
    return Header(is_module, tuple(listed))


class ParsedHeader(Wire):
    module: bool
    imports: list[ModuleImport]
    notes: list[Note]
    """Its syntax errors."""
    end: int

    @property
    def header(self) -> Header:
        return header_of(self.module, self.imports)


class ParseHeader(Request[ParsedHeader]):
    """Needs no imports."""

    op = "header"


class ModuleSetup(Wire):
    """Lean's `ModuleSetup`."""

    name: str
    is_module: bool
    imports: list[ModuleImport]
    dynlibs: list[str]
    plugins: list[Any]
    options: Options
    import_arts: dict[str, list[list[str]]]

    @classmethod
    def of(cls, header: Header, setup: Setup) -> "ModuleSetup":
        imports = [ModuleImport(i.module, i.public, i.meta, i.all) for i in header.imports]
        return cls(
            setup.module_name,
            header.module,
            imports,
            setup.dynlibs,
            setup.plugins,
            setup.options,
            setup.artifacts,
        )


class Loaded(Wire):
    pass


class Imported(Wire):
    files: list[str]
    """All that it has mapped, if this Lean has snapshots."""


class LoadImports(Request[Imported]):
    """A worker does this once."""

    op = "import"
    setup: ModuleSetup


class LoadPart(Request[Loaded]):
    """Loads an optional part of the worker, which is the last of these libraries."""

    op = "load"
    libraries: list[str]


class RestsOnSorry(Wire):
    """A declaration with no `sorry` of its own, that rests on one in an imported module."""

    name: str
    line: int
    through: str
    """The imported constant that it uses."""


class Checked(Counted):
    header: list[Note]
    commands: list[CommandResult]
    """Those that have a message or a `sorry`."""
    exit: int | None
    """The line of a command that ends the text early, such as `#exit`."""
    volatile: bool = False
    """It may read other files."""
    rests_on: Sequence[RestsOnSorry] = ()
    import_errors: Sequence[ImportFailure] = ()
    """The failed proofs in its imports. It was checked on their statements."""

    @property
    def notes(self) -> list[Note]:
        return [*self.header, *(note for command in self.commands for note in command.notes)]

    @property
    def errors(self) -> list[ImportFailure]:
        failed = (note for note in self.notes if note.severity == "error")
        return [ImportFailure(None, note.line, note.column, note.text) for note in failed]


class Check(Request[Checked]):
    """Elaborates the whole text."""

    op = "check"


class GoalsAround(Wire):
    before: list[str] | None
    """None where no tactic ran."""
    after: list[str] | None
    """At the end of the line. None at a column."""
    expected: str | None
    """The expected type, in a term."""
    command: CommandResult
    unreached: bool = False
    """The tactic there does not run, as after one that failed."""


class GoalsAt(Request[GoalsAround]):
    op = "goals"
    line: int
    column: int | None = None


class Cut(Wire):
    byte: int


class CutBefore(Request[Cut]):
    """Where to cut the text so that it keeps the commands that end before the line."""

    op = "cut"
    line: int


class Declaration(Wire):
    """Offsets are those of its keyword, its `:=` or first alternative, and its end.

    The fields after `end` are for one that was asked for by name.
    """

    name: str
    line: int
    head: int
    body: int
    end: int
    sound: bool = False
    """No syntax error, in it or just after it, can hide its real end."""
    lead: tuple[int, int] | None = None
    """Where the command before it starts, and where it does, with its prefixes and docstring."""
    pieces: Sequence[tuple[int, int]] = ()
    """The start and stop of its body and of each clause after that, if the engine knows them."""
    commands: Sequence[str] = ()
    """The words that start a command there."""
    tactics: Sequence[str] = ()
    """The words that start a tactic or a term there."""


class Declarations(Wire):
    declarations: list[Declaration]


class ListDeclarations(Request[Declarations]):
    """All of them, or at least those that `name` could mean. No proof is run."""

    op = "declarations"
    name: str | None = None


class CommandStart(Wire):
    command: Declaration
    at: int
    """In nanoseconds."""


class Timings(Wire):
    starts: list[CommandStart]
    tactics: list[tuple[int, int, int]]
    """The start, stop and nanoseconds of each, in the order in which they ended."""


class TimeCommands(Request[Timings]):
    """Elaborates the text afresh, one command at a time."""

    op = "profile"
    feature = "profiles"


class TracedTactic(Wire):
    span: tuple[int, int]
    before: list[str]
    after: list[str]


class Premise(Wire):
    """A constant that is named at `span`, and the line and column of its own declaration."""

    name: str
    module: str | None
    start: tuple[int, int]
    stop: tuple[int, int]
    span: tuple[int, int]


class Trace(Wire):
    first: int
    """Where the command starts."""
    tactics: list[TracedTactic]
    """One that ran on several goals comes once for each."""
    premises: list[Premise]


class TraceTactics(Request[Trace]):
    """For the command at a byte."""

    op = "trace"
    feature = "training traces"
    byte: int
