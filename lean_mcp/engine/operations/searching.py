"""The operations behind search. Lean lists, tests and prints; ranking is done in Python."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from lean_mcp.engine.operations.request import Request, Wire

DeclarationKind = Literal["theorem", "definition", "concept", "instance", "field"]
"""A concept is a type, a class or a predicate. Constructors count as fields."""


class IndexedDeclaration(NamedTuple):
    name: str
    depth: int  # of its type
    doc: str
    deprecated: bool
    constants: str  # those in its type, one a line
    keys: str  # the outlines of its conclusion and of that equation's sides, one a line
    kind: DeclarationKind = "theorem"
    body: str = ""  # the constants in a definition's value, one a line
    nestings: str = ""  # the outlines of the parts of its type and of that value, one a line


class ModuleRecord(Wire):
    """What the index keeps of one module."""

    declarations: list[IndexedDeclaration]
    uses: list[tuple[str, int]] = msgspec.field(default_factory=list)
    """How many of the module's declarations cite each constant."""
    tactics: list[str] = msgspec.field(default_factory=list)
    doc: str = ""


class IndexModule(Request[ModuleRecord]):
    """Reads a compiled module without importing it."""

    op = "index"
    feature = "the search index"
    olean: str


class ModuleNames(Wire):
    names: list[str]
    deprecated: list[str]
    tactics: list[str]


class NamesByModule(Wire):
    modules: list[ModuleNames | None]
    """None for one that cannot be read."""


class IndexNames(Request[NamesByModule]):
    """As `IndexModule`, for the names alone, which is much quicker."""

    op = "indexNames"
    feature = "the search index"
    oleans: Sequence[str]


class Modules(Wire):
    modules: list[str]


class ListImportedModules(Request[Modules]):
    """Those whose declarations the text can see."""

    op = "importedModules"
    feature = "search"


class OwnRecord(ModuleRecord, kw_only=True):
    module: str


class IndexOwn(Request[OwnRecord]):
    """The text's own declarations, as the index would keep them."""

    op = "ownDeclarations"
    feature = "search"


class BuiltFile(ModuleRecord, kw_only=True):
    modules: list[str]
    """Those that it sees."""


class IndexBuiltFile(Request[BuiltFile]):
    """The private declarations of the request's own module, which the process has imported."""

    op = "builtFile"
    feature = "search"


class Names(Wire):
    names: list[str]


class ListOwnNames(Request[Names]):
    """The names that the text declares before a line."""

    op = "ownNames"
    feature = "search"
    before: int
    as_is: bool = False
    """Use the text as it was last elaborated, so that no `#eval` runs again."""


class Signature(Wire):
    name: str
    signature: str
    """Its binders and type, without the name."""
    module: str | None
    deprecated: bool
    replacement: str | None = None


class Signatures(Wire):
    found: list[Signature | None]
    """One for each name, then one for each place."""


class DescribeImported(Request[Signatures]):
    """Imported declarations, by full name or as the one around a module's line."""

    op = "describeImported"
    feature = "search"
    names: Sequence[str] = ()
    places: Sequence[tuple[str, int]] = ()


class DescribeOwn(Request[Signatures]):
    """As `DescribeImported`, for the text's own declarations."""

    op = "describeOwn"
    feature = "search"
    names: Sequence[str] = ()
    places: Sequence[tuple[str, int]] = ()
    as_is: bool = False


class Pattern(Wire):
    """What every match of a query must mention, or why Lean cannot read the query."""

    constants: Sequence[str] = ()
    texts: Sequence[str] = ()
    """Parts of the match's own name."""
    error: str | None = None
    unknown: bool = False
    """The error is an unknown name."""

    @property
    def usable(self) -> bool:
        return bool(self.constants or self.texts)


class ParsePattern(Request[Pattern]):
    """Reads a query in Loogle's language."""

    op = "parsePattern"
    feature = "search by type"
    query: str
    opens: Sequence[str] | None = None
    """For a built file that the process has imported: the namespaces that it may open."""


class Matches(Wire):
    found: list[str]
    cut: bool = False
    """The time was up before the last name."""


class MatchPattern(Request[Matches]):
    """The first `limit` of `names` that match a query."""

    op = "matchPattern"
    feature = "search by type"
    query: str
    names: Sequence[str]
    limit: int
    seconds: float
    opens: Sequence[str] | None = None


class GoalShape(Wire):
    keys: Sequence[str] = ()
    """The outlines that a fitting lemma may have."""
    target: Sequence[str] = ()
    """The constants of the goal's target."""
    context: Sequence[str] = ()
    """Those of its hypotheses."""


class Shaped(Wire):
    found: GoalShape | None = None
    """None if Lean reaches no goal there."""


class ShapeGoal(Request[Shaped]):
    """As `TrySteps`, with a look at the goal in the place of the last step."""

    op = "goalShape"
    feature = "search by goal"
    line: int
    column: int | None = None
    steps: Sequence[str] = ("skip",)


class Proposal(Wire):
    name: str
    tactic: str
    left: int
    """About how many goals would remain."""


class Proposals(Wire):
    found: Sequence[Proposal] = ()
    cut: bool = False


class ProposeTactics(Request[Proposals]):
    """A tactic for each of the lemmas that unifies with the goal at a line."""

    op = "proposals"
    feature = "search by goal"
    line: int
    names: Sequence[str]
    seconds: float


class Prepared(Wire):
    pass


class PrepareLibrarySearch(Request[Prepared]):
    """Builds the tree of imported lemmas that `exact?` searches, or that of `rw?`."""

    op = "prepareLibrarySearch"
    feature = "preparing `exact?`"
    rewrites: bool = False
    wait: bool = True
    """Otherwise a thread of low priority builds it, after the reply."""
