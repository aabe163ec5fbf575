"""Operations that let a change reach the modules above it without waiting for Lake."""

import hashlib
from collections.abc import Sequence

import msgspec

from lean_mcp.engine.operations.checking import Checked, RestsOnSorry
from lean_mcp.engine.operations.request import Request, Wire
from lean_mcp.engine.results import Note


class Patch(msgspec.Struct, frozen=True, rename="camel"):
    """How the text of a module differs from its compiled file."""

    module: str
    added: tuple[str, ...]
    protected: tuple[str, ...]
    removed: tuple[str, ...]
    """Theorems that were deleted or restated."""
    proofs: tuple[tuple[str, tuple[str, ...]], ...]
    """Each new or changed proof, with the axioms that it rests on."""
    file: str | None = None
    """A compiled file with the statements of the `added` theorems."""


class Patched(msgspec.Struct, frozen=True, rename="camel"):
    patch: Patch
    same_axioms: bool
    statements: tuple[str, ...]
    """A fingerprint of each added theorem."""

    @property
    def file_name(self) -> str:
        """The same for the same theorems, so that a change to their proofs changes no import."""
        return hashlib.sha256(repr((self.patch.added, self.statements)).encode()).hexdigest()[:24]


class Changes(Wire):
    """How the imports of a worker differ from what Lake would build."""

    patches: Sequence[Patch]
    modules: Sequence[str]
    """Those whose compiled files may hold other proofs than their texts, or rest on such."""
    stale_axioms: bool


class BuildFiles(Wire):
    """A text whose proofs can be replayed from a compiled file, with its messages."""

    id: str
    text: str
    olean: str
    notes: Sequence[Note]


class Drafted(Wire):
    exact: bool
    """No proof in it was replayed."""


class Built(Wire):
    """With neither `patched` nor `drafted`, nothing was written."""

    checked: Checked
    importable: bool
    """Only proofs have failed, if anything."""
    patched: Patched | None = None
    drafted: Drafted | None = None


class BuildModule(Request[Built]):
    """Checks a text, and writes a patch if it may and can, or else a draft if it may."""

    op = "build"
    output: str
    """The id of what it writes, which goes to `out.olean` in the worker's temporary folder."""
    patch: bool
    draft: bool
    if_other: bool = False
    """Draft a `module` only if it surely exports something else than its last build."""
    whole: bool = False
    """Run every proof of a draft, so that it is what Lake would build."""


class SurveyQuestion(Wire):
    module: str
    names: Sequence[str]
    """The theorems below it that have come, gone or been restated since it was compiled."""
    text: str | None = None
    notes: Sequence[Note] = ()


class SurveyModules(Request[list[bool | None]]):
    """Whether the results of each imported module still hold. None asks for its text."""

    op = "survey"
    modules: Sequence[SurveyQuestion]


class FindRestsOn(Request[list[RestsOnSorry]]):
    """The declarations of a text that rest on a `sorry` in these imported modules."""

    op = "restsOn"
    modules: Sequence[str]


class CompiledSorry(Wire):
    name: str
    line: int
    """0 if it is written nowhere in the module."""
    column: int


class ListSorries(Request[list[CompiledSorry]]):
    """Reads a compiled file, and needs no imports."""

    op = "sorries"
    olean: str
    name: str
