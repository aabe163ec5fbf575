"""The compiled modules that a project has, and a digest that changes with each one's content."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from lean_mcp.project.header import module_name
from lean_mcp.project.project import Project
from lean_mcp.search.index.module_records import index_file
from lean_mcp.search.modules import toolchain_libraries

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
    """The sizes and times of its files when they were listed. Empty for the toolchain's."""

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


def stamped_modules(library: Library, githash: str) -> list[Module]:
    """Digests of the public part's place, size and time. It blocks: use a thread."""
    oleans = sorted(_oleans(library))
    if library.root:  # Lean's commit says what its files hold.
        return [Module(name, olean, digest(githash, name)) for name, olean in oleans]
    return [Module(name, olean, digest(olean, _state(olean, [""]))) for name, olean in oleans]


def modules_of(library: Library, githash: str, memos: Path) -> list[Module]:
    """Digests that copies of a module share. No `.olean` is opened. It blocks: use a thread."""
    if library.root:
        return stamped_modules(library, githash)
    memo = memos / digest(str(library.folder))
    known: dict[str, list[str]] = {}
    with suppress(FileNotFoundError, orjson.JSONDecodeError):
        known = orjson.loads(memo.read_bytes())
    modules = []
    for name, olean in sorted(_oleans(library)):
        state = _state(olean)
        was, content = known.get(name, ("", ""))
        if was != state:
            # An agent's build writes an own module's hashes, so they never name a library's record.
            content = _lake_digest((library.own, name), olean) or digest(olean, state)
        modules.append(Module(name, olean, content, state))
    if (now := {module.name: [module.state, module.digest] for module in modules}) != known:
        with index_file(memo) as file:
            file.write(orjson.dumps(now))
    return modules


def _oleans(library: Library) -> Iterator[tuple[str, str]]:
    start = len(library.folder.parts)
    for folder, _, files in os.walk(library.folder / library.root):
        parts = Path(folder).parts[start:]
        for file in files:
            if file.endswith(".olean"):
                yield module_name((*parts, file.removesuffix(".olean"))), f"{folder}/{file}"


def _state(olean: str, parts: Sequence[str] = _PARTS) -> str:
    state = "files"
    for part in parts:
        with suppress(FileNotFoundError):
            stat = os.stat(olean + part)  # noqa: PTH116 - Mathlib has 25,000 of these
            state += f" {stat.st_size} {stat.st_mtime_ns}"
    return state


def _lake_digest(identity: object, olean: str) -> str | None:
    """From the hashes that Lake keeps beside a module's files, if each file has one."""
    hashes = []
    for part in _PARTS:
        try:
            size = os.stat(olean + part).st_size  # noqa: PTH116
        except FileNotFoundError:
            continue
        try:
            with open(f"{olean}{part}.hash", "rb") as file:  # noqa: PTH123
                hashes.append((size, file.read(64)))
        except OSError:
            return None
    return digest(identity, hashes) if hashes and all(text for _, text in hashes) else None
