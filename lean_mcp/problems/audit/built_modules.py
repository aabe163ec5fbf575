"""A build of a project as plain data. `worker/ModuleReader.lean` describes each module.

A locked folder stores these structures, so their fields are part of the store's format.
"""

from typing import Literal

from msgspec import Struct

NameParts = tuple[str | int, ...]


class BuiltDeclaration(Struct, omit_defaults=True, gc=False):
    """An inductive block is one declaration. Its numbers are places in its module's `names`."""

    name: str
    """As a user would write it."""
    kind: Literal["axiom", "theorem", "def", "opaque", "inductive"]
    stated: bool
    """The author asked for it. Lean's auxiliaries count by their content, and not by name."""
    is_proof: bool
    own: int
    """How many of `names` it declares itself. They come first."""
    names: list[int]
    """What its statement mentions. That is all of it, except for a theorem's proof."""
    proof_names: list[int]
    binders: int = 0
    """How many arguments and hypotheses its type starts with."""
    statement_hash: str = ""
    proof_hash: str = ""
    """These two are of texts that have numbers for names. We make them, and not the reader."""
    locked: str = ""
    """Its statement in the judge's format, with a blank for each proof and `sorry`."""
    means: list[int] = []
    """What is mentioned outside those blanks."""
    hole: bool = False
    """It has a `sorry` that is not a proof."""
    whole_hole: bool = False
    """That `sorry` is all of its value, so any definition of its type fills it."""
    negates: int | None = None
    """A theorem of its module that has a `sorry`, and whose negation it states."""
    range: tuple[int, int, int, int] | None = None
    """Lines start at 1, and columns at 0."""
    modifiers: list[str] = []


class ModuleContent(Struct, gc=False):
    imports: list[tuple[str, ...]]
    names: list[NameParts]
    declarations: list[BuiltDeclaration]
    """Each comes after those that it uses."""
    texts: bytes = b""
    """Each declaration's statement and proof in the judge's format, packed."""


class BuiltModule(Struct):
    path: str
    """Of its source in the project."""
    digest: str
    """Of its compiled files."""
    file: str
    """Where its content is cached."""
    imports: list[str]
    """The project's own."""
    libraries: list[tuple[str, ...]]
    """Its other imports."""


class ProjectBuild(Struct):
    sources: dict[str, str] = {}
    """The text of each Lean file and of Lake's files, by path."""
    modules: dict[str, BuiltModule] = {}
    """Each comes after its imports."""
    contents: dict[str, ModuleContent] = {}
    unbuilt: list[str] = []
    """The files that have an error, or import one that has."""
    versions: dict[str, str] = {}
    """Of the libraries that it was built with."""
    roots: list[str] = []
    """The modules that `lake build` starts from."""

    @property
    def paths(self) -> set[str]:
        """Of the modules' sources."""
        return {module.path for module in self.modules.values()}

    @property
    def built_by_default(self) -> set[str]:
        """The paths that `lake build` reaches."""
        names = {*self.roots}
        for name, module in reversed(self.modules.items()):
            names.update(module.imports if name in names else ())
        return {module.path for name, module in self.modules.items() if name in names}

    @property
    def libraries(self) -> frozenset[tuple[str, ...]]:
        return frozenset(name for module in self.modules.values() for name in module.libraries)
