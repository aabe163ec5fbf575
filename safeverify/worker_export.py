"""What a worker says about an elaborated file (`Exporter/Describe.lean` writes it).

For a problem it is trusted. For a submission it is a claim: it supplies lines and wording and can
add violations, but only the judge's facts about `data` can make a target count as proved.
"""

from functools import cached_property
from typing import Literal

from pydantic import BaseModel, ConfigDict

FORMAT = 2
"""A problem that was locked in an earlier one lacks obligations, and must be locked again."""

DEFAULT_TACTIC = "Lean.Parser.Term.binderTactic"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Item(Record):
    """One declaration in `Export.data`, at the same index. An inductive block is one item."""

    name: str
    private: bool = False
    kind: Literal["axiom", "theorem", "def", "opaque", "inductive"]
    origin: Literal["written", "generated", "auxiliary", "imported"]
    proof: bool
    command: int | None = None
    line: int | None = None
    fingerprint: str = ""
    shown: str = ""
    """A definition as written, or a statement as elaborated if a verdict may show it."""
    modifiers: tuple[str, ...] = ()
    transient: bool = False
    """It is an `example` or a part of one, under a name that the exporter gave it."""
    binders: tuple[str, ...] = ()
    """A key for each hypothesis of its signature."""

    # Only where a submission fills a hole:
    value: str | None = None
    literal: tuple[tuple[str, str], ...] | None = None

    # Only in a problem:
    uses: tuple[int, ...] = ()
    statement_uses: tuple[int, ...] = ()
    meaning: str = ""
    """A hash of its statement and data, apart from proofs and from what signatures have gained."""
    spare: tuple[str, ...] = ()
    """The hypotheses that its proof could use, though its signature lacks them."""
    has_sorry: bool = False
    sorry_in_statement: bool = False
    """Any `sorry`. The next two are about one that is not a proof."""
    sorry_in_type: bool = False
    sorry_in_data: bool = False
    hole: bool = False
    body: tuple[int, int] | None = None

    @property
    def stated(self) -> bool:
        """The file's author declared it, with or without naming it."""
        return self.origin in ("written", "generated")


class Construct(Record):
    """A syntax node of a watched kind. A declaration's tokens stop at its body."""

    kind: str
    line: int
    tokens: tuple[str, ...]

    @property
    def is_sorry_by_default(self) -> bool:
        """A default such as `(h : p := by sorry)` is only syntax until something leaves out `h`."""
        return self.kind == DEFAULT_TACTIC and not {"sorry", "admit"}.isdisjoint(self.tokens)


class Command(Record):
    line: int
    constructs: tuple[Construct, ...] = ()
    failed: bool = False
    has_sorry: bool = False
    sorry_lines: tuple[int, ...] = ()
    skips_kernel: bool = False


class Site(Record):
    """A written `sorry` in an item whose signature depends on what its body uses."""

    item: int
    start: int
    stop: int
    tactic: bool
    hypotheses: tuple[tuple[str, str | None], ...]
    """The key of each one in scope, and its name unless that is hidden."""


class Untracked(Record):
    """A `sorry` or claim of a problem that no item stands for."""

    command: int
    line: int
    cause: Literal["unused", "outside", "wanted", "exit", "failed", "default", "unsafe"]


class Message(Record):
    severity: str
    line: int
    column: int
    text: str
    sorry: bool = False
    """Lean's note on a use of `sorry`. Under `warningAsError` it comes as an error."""


class Export(Record):
    data: str
    format: int = 1
    items: tuple[Item, ...]
    commands: tuple[Command, ...] = ()
    messages: tuple[Message, ...] = ()
    imports: tuple[str, ...] = ()
    prelude: bool = False
    volatile: bool = True
    """It may depend on more than its text and imports, such as a data file."""
    trusted: tuple[tuple[str, ...], ...] = ()
    """The toolchain's and dependencies' modules that it needs, as name components."""
    own_modules: tuple[str, ...] = ()
    """The project's modules that it imports, directly or not."""
    pinned_modules: tuple[str, ...] = ()
    """In a problem: the project's imports that count as a library, and all that they import."""
    sites: tuple[Site, ...] = ()
    untracked: tuple[Untracked, ...] = ()
    identifiers: tuple[str, ...] = ()
    """In a problem: the names that its statements and definitions use, as written."""

    @cached_property
    def errors(self) -> list[Message]:
        return [m for m in self.messages if m.severity == "error" and not m.sorry]

    def command_of(self, item: Item) -> Command | None:
        known = item.command is not None and 0 <= item.command < len(self.commands)
        return self.commands[item.command] if known and item.command is not None else None

    def line_of(self, item: Item) -> int | None:
        command = self.command_of(item)
        return item.line or (command.line if command else None)

    def nameless_sorries(self) -> list[Command]:
        """Commands such as `#check` that hold a `sorry` and leave no declaration."""
        declaring = {item.command for item in self.items if item.stated}
        return [c for i, c in enumerate(self.commands) if c.has_sorry and i not in declaring]
