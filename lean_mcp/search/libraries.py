"""The compiled modules that a project has, and a hash of each one's content."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from lean_mcp.project.header import module_name
from lean_mcp.project.project import Project
from lean_mcp.search.modules import toolchain_libraries
from lean_mcp.search.records import published

_PARTS = ("", ".server", ".private")


@dataclass(frozen=True)
class Library:
    folder: Path
    root: str = ""
    """The toolchain's folder holds several libraries."""
    own: bool = False


@dataclass(frozen=True)
class Module:
    name: str
    olean: str
    digest: str
    state: str = ""
    """The sizes and times of its files when they were hashed. Empty for the toolchain's."""

    @property
    def unchanged(self) -> bool:
        return not self.state or _state(self.olean) == self.state


def libraries(project: Project) -> list[Library]:
    """The most useful first."""
    toolchain = project.toolchain.lib_dir
    first, *later = (Library(toolchain, root) for root in toolchain_libraries(project))
    built = [
        Library(folder, own=folder in project.own_lib_dirs)
        for folder in project.lean_path
        if folder != toolchain
    ]
    return [first, *sorted(built, key=lambda library: not library.own), *later]


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def modules_of(library: Library, githash: str, memos: Path) -> list[Module]:
    """Hashes only the files that changed since the last time. It blocks: use a thread."""
    oleans = sorted(_oleans(library))
    if library.root:  # Lean's commit says what its files hold.
        return [Module(name, olean, digest(githash, name)) for name, olean in oleans]
    memo = memos / digest(str(library.folder))
    known: dict[str, list[str]] = {}
    with suppress(FileNotFoundError, orjson.JSONDecodeError):
        known = orjson.loads(memo.read_bytes())
    modules = []
    for name, olean in oleans:
        state = _state(olean)
        was, content = known.get(name, ("", ""))
        with suppress(FileNotFoundError):  # Lake is replacing it.
            modules.append(Module(name, olean, content if was == state else _hash(olean), state))
    if (now := {module.name: [module.state, module.digest] for module in modules}) != known:
        with published(memo) as file:
            file.write(orjson.dumps(now))
    return modules


def _oleans(library: Library) -> Iterator[tuple[str, str]]:
    start = len(library.folder.parts)
    for folder, _, files in os.walk(library.folder / library.root):
        parts = Path(folder).parts[start:]
        for file in files:
            if file.endswith(".olean"):
                yield module_name((*parts, file.removesuffix(".olean"))), f"{folder}/{file}"


def _state(olean: str) -> str:
    state = "files"
    for part in _PARTS:
        with suppress(FileNotFoundError):
            stat = os.stat(olean + part)  # noqa: PTH116 - Mathlib has 25,000 of these
            state += f" {stat.st_size} {stat.st_mtime_ns}"
    return state


def _hash(olean: str) -> str:
    hashes = []
    for part in _PARTS:
        if not part or Path(olean + part).exists():
            with Path(olean + part).open("rb") as file:
                hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(*hashes)
