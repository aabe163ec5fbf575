"""What is kept of a folder when it is locked. Its JSON is a stored format."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct, structs

from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.audit.built_modules import ProjectBuild
from lean_mcp.project.revision import Files, is_plain
from lean_mcp.store.database import Store
from lean_mcp.store.receipt import folder_judge_version, sha256

FORMAT = 1


class FolderTarget(Struct, omit_defaults=True):
    """Its numbers are positions in the graph of the locked build."""

    name: str
    position: int
    opposites: list[int] = []
    """The theorems with a `sorry` that state its negation. Proving one disproves it."""


class LockedFolder(Struct):
    format: int
    scope: str
    """Its path in the project, or nothing for all of it."""
    chosen: list[str]
    """The names and patterns that narrow it to some targets, if any."""
    targets: list[FolderTarget]
    build: ProjectBuild
    """With no proofs, only their hashes."""
    revisions: dict[str, str]
    """Of the project's dependencies."""
    judge: str
    """The version that checked the build."""

    @property
    def path(self) -> str:
        return self.scope or "."

    @property
    def checked_build(self) -> ProjectBuild:
        """To compare with. If another judge checked it, no proof counts as seen before."""
        if self.judge == folder_judge_version():
            return self.build
        contents = {
            name: structs.replace(
                content,
                declarations=[structs.replace(d, proof_hash="") for d in content.declarations],
            )
            for name, content in self.build.contents.items()
        }
        return structs.replace(self.build, contents=contents)

    def changes_in(self, sources: Mapping[str, str]) -> str:
        """JSON with the text of each file that differs from the locked one, or null if gone."""
        old = self.build.sources
        paths = sorted(path for path in {*old, *sources} if sources.get(path) != old.get(path))
        return msgspec.json.encode({path: sources.get(path) for path in paths}).decode()

    def files_with(self, changes: str) -> Files:
        texts = self.build.sources | changed_files(changes)
        return {path: text.encode() for path, text in texts.items() if text is not None}


class _Format(Struct):
    format: int


def changed_files(changes: str) -> dict[str, str | None]:
    """Reads what `changes_in` gave. A run's records may have been edited by hand."""
    try:
        files = msgspec.json.decode(changes, type=dict[str, str | None])
    except msgspec.DecodeError as error:
        raise LeanMcpError(f"The recorded files are damaged: {error}") from None
    if outside := next((path for path in files if not is_plain(path)), None):
        raise LeanMcpError(f"The recorded file {outside} is not in the project.")
    return files


def for_storing(build: ProjectBuild) -> ProjectBuild:
    """Without what only a later build needs, and without paths of this machine."""
    return structs.replace(
        build,
        modules={name: structs.replace(m, file="") for name, m in build.modules.items()},
        contents={name: structs.replace(c, texts=b"") for name, c in build.contents.items()},
    )


def listing(sources: Mapping[str, str]) -> str:
    """It stands for these files in a receipt. `sha256sum` prints the same lines."""
    return "".join(f"{sha256(sources[path])}  {path}\n" for path in sorted(sources))


def save_folder(store: Store, name: str, locked: LockedFolder) -> None:
    names = "".join(f"\n{target.name}" for target in locked.targets)
    statement = f"The folder {locked.path}, with these targets:{names}"
    store.add_folder(name, locked.path, statement, msgspec.json.encode(locked))


def load_folder(store: Store, name: str) -> LockedFolder:
    if (data := store.folder(name)) is None:
        raise LeanMcpError(f"No folder is locked as {name[:200]!r}.")
    try:
        if msgspec.json.decode(data, type=_Format).format > FORMAT:
            raise LeanMcpError(f"A later lean-mcp locked {name}. Upgrade to open it.")
        return msgspec.json.decode(data, type=LockedFolder)
    except msgspec.DecodeError as error:
        raise LeanMcpError(f"Cannot read {name} in {store.path}: {error}") from None
