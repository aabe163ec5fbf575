"""Which modules are built from the text that they have now, judged from files alone.

Texts are compared by their hashes, so a touch, a branch switch or a copy changes nothing.
"""

import os
import time
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Generic, TypeVar

import anyio
import orjson
from cachetools import LRUCache

from lean_mcp.engine.activity import Activity, activity
from lean_mcp.project.header import module_name, name_parts
from lean_mcp.project.project import Project
from lean_mcp.project.source_hash import built_hash, source_hash
from lean_mcp.search.modules import canonical, module_of
from lean_mcp.system.stamps import Signature, Stamps, signature

T = TypeVar("T")

_MAX_NEVER_BUILT = 40
_CLOCK_TICK_NS = 20_000_000


@dataclass(frozen=True)
class CompiledModule:
    """An own module's compiled files, whichever text they were made from."""

    version: Signature | None
    imports: tuple[str, ...]


@dataclass(frozen=True)
class BuildStatus:
    """The project's own modules."""

    files: Mapping[str, Path]
    compiled: Mapping[str, CompiledModule]
    built: frozenset[str]  # compiled from the text that they have now
    importable: frozenset[str]  # built, and all that they import is compiled
    settled: frozenset[str]  # built, and so is all that they import
    current: frozenset[str]  # settled, and no import at any depth was deleted or built again since
    unbuilt: tuple[Path, ...]  # the files of the others, the last edited first
    edited: frozenset[Path]  # those of them that were built from another text
    removed: frozenset[Path]  # those built from this text, whose files Lake has removed since
    version: int  # changes when a module is built
    sources: Mapping[str, Hashable]  # a file's value changes when it is written

    def edits_outside(self, path: Path | None) -> int:
        """Changes when any other file is written."""
        own = str(path)
        return hash(frozenset(item for item in self.sources.items() if item[0] != own))

    @property
    def mostly_built(self) -> bool:
        """Whether files that were never built are few enough to be worth elaborating."""
        return len(self.unbuilt) - len(self.edited) <= _MAX_NEVER_BUILT


@dataclass(frozen=True)
class BuiltDependencies:
    roots: tuple[str, ...]  # their built root modules
    version: int  # changes when one of their modules is built


class Builds:
    """Reads the status again only when one of the files that it rests on has changed."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._own = _Kept(project, self._list_own)
        self._dependencies = _Kept(project, self._list_dependencies)
        self._assumed: LRUCache[Hashable, str | None] = LRUCache(1 << 15)

    async def own(self) -> BuildStatus:
        return await self._own.get()

    async def dependencies(self) -> BuiltDependencies:
        return await self._dependencies.get()

    def library_is_built(self, module: str) -> bool:
        """Whether a module outside the project's own still has the source that was built."""
        source, olean = self._project.source_of(module), self._project.layout.olean_of(module)
        if source is None or olean is None:
            return olean is not None and not self._project.owns(olean)
        recorded = built_hash(str(olean.with_suffix(".trace")))
        return recorded is None or recorded == source_hash(str(source))

    def _list_own(self) -> tuple[list[str], Callable[[], BuildStatus]]:
        project = self._project
        sources, folders = _files_under([project.root], (".lean",))
        outputs, built_folders = _files_under(project.own_lib_dirs, (".olean", ".trace"))
        # A compiled file is replaced and not written over, which its folder shows.
        traces = [file for file in outputs if file.endswith(".trace")]
        watched = [*sources, *folders, *traces, *built_folders]
        return watched, lambda: self._read_own(sources, set(outputs))

    def _read_own(self, sources: Sequence[str], outputs: set[str]) -> BuildStatus:
        files: dict[str, Path] = {}
        compiled: dict[str, CompiledModule] = {}
        built, unbuilt, edited, removed = set[str](), list[Path](), set[Path](), set[Path]()
        versions = {source: signature(source) or (0, 0) for source in sources}
        for source in sorted(sources, key=lambda source: -versions[source][1]):
            path = Path(source)
            if module := module_of(self._project, path):
                files[module] = path
            stems = self._stems(module or "")
            stem = next((s for s in stems if {f"{s}.olean", f"{s}.trace"} & outputs), None)
            changed = stem is not None and self._was_edited(source, stem)
            if module and f"{stem}.olean" in outputs and (ilean := signature(f"{stem}.ilean")):
                imports = _direct_imports(f"{stem}.ilean", ilean)
                compiled[module] = CompiledModule(signature(f"{stem}.olean"), imports)
            if module in compiled and not changed:
                built.add(module)
            else:
                unbuilt.append(path)
                if stem:
                    (edited if changed else removed).add(path)
        as_written = {module: compiled[module] for module in built}
        imported = {name for module in as_written.values() for name in module.imports}
        deleted = {
            module
            for module in imported - files.keys()
            if any(f"{stem}.olean" in outputs for stem in self._stems(module))
        }
        return BuildStatus(
            files,
            compiled,
            frozenset(built),
            frozenset(built & _closed(compiled, files)),
            frozenset(_closed(as_written, files)),
            frozenset(_closed(_after_their_imports(as_written), {*files, *deleted})),
            tuple(unbuilt),
            frozenset(edited),
            frozenset(removed),
            hash(frozenset(compiled.items())),
            versions,
        )

    def _stems(self, module: str) -> list[str]:
        """Where its compiled files may be, without their endings."""
        return ["/".join((str(d), *name_parts(module))) for d in self._project.own_lib_dirs]

    def _was_edited(self, source: str, stem: str) -> bool:
        if (recorded := built_hash(f"{stem}.trace")) is None:
            # A downloaded build names no text. It is taken for one that was first seen older.
            written, ilean = signature(source), signature(f"{stem}.ilean")
            if written and ilean and written[1] <= ilean[1]:
                self._assumed.setdefault((stem, ilean), source_hash(source))
            recorded = self._assumed.get((stem, ilean))
        return recorded != source_hash(source)

    def _list_dependencies(self) -> tuple[list[str], Callable[[], BuiltDependencies]]:
        project = self._project
        folders = [d for d in project.lean_path[:-1] if d not in project.own_lib_dirs]
        roots = [olean for folder in folders for olean in sorted(folder.glob("*.olean"))]
        # A clone changes only as a whole, and Mathlib's has thousands of modules.
        clones = [package.folder for package in project.layout.packages if package.fetched]
        in_place = [folder for folder in folders if not any(map(folder.is_relative_to, clones))]
        oleans, inner = _files_under(in_place, (".olean",))
        oleans += map(str, roots)

        def read() -> BuiltDependencies:
            # A package's executables are modules too, but they all declare `main`.
            names = (module_name((olean.stem,)) for olean in roots if olean.stem != "Main")
            version = (frozenset(map(signature, oleans)), *project.revisions().values())
            return BuiltDependencies(tuple(names), hash(version))

        return [*oleans, *inner, *map(str, folders)], read


class _Kept(Generic[T]):
    """A value that stands until one of its files changes, or the project's layout does."""

    def __init__(
        self, project: Project, listing: Callable[[], tuple[list[str], Callable[[], T]]]
    ) -> None:
        """`listing` gives the files, and the function that reads the value from them."""
        self._project = project
        self._listing = listing
        self._last: tuple[T, Stamps, object] | None = None
        self._reading = anyio.Lock()
        self._trusted: tuple[Activity | None, float] = (None, 0)
        """A call that has looked at the files, and until when it need not look again."""

    async def get(self) -> T:
        async with self._reading:
            if (last := self._last) and last[2] is self._project.layout and self._stands(last[1]):
                return last[0]
            return await anyio.to_thread.run_sync(self._read)

    def _stands(self, stamps: Stamps) -> bool:
        """One search asks several times, which adds up where many files cannot be watched."""
        call, began = activity(), time.monotonic()
        if call is self._trusted[0] and began < self._trusted[1]:
            return True
        current, ended = stamps.current(), time.monotonic()
        self._trusted = (call if current else None, ended + 5 * (ended - began))
        return current

    def _read(self) -> T:
        layout, began = self._project.layout, time.time_ns() - _CLOCK_TICK_NS
        files, read = self._listing()
        stamps = Stamps(files)
        value = read()
        # A file may have appeared between the listing and the stamps.
        racing = stamps.changed_between(began, time.time_ns())
        self._last = None if racing else (value, stamps, layout)
        return value


def _files_under(roots: Sequence[Path], endings: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Those files, and the folders in which another could appear."""
    files: list[str] = []
    folders = [str(root) for root in roots]
    for folder in folders:
        for entry in _entries(folder):
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
            elif entry.name.endswith(endings) and entry.is_file(follow_symlinks=False):
                files.append(entry.path)
    return files, folders


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return
    if not any(entry.name == "pyvenv.cfg" for entry in entries):
        for entry in entries:
            if entry.name[0] != "." and entry.name not in ("lakefile.lean", "node_modules"):
                yield entry


@lru_cache(maxsize=1 << 15)
def _direct_imports(ilean: str, _signature: object) -> tuple[str, ...]:
    try:
        listed = orjson.loads(Path(ilean).read_bytes()).get("directImports", [])
    except (OSError, orjson.JSONDecodeError):  # Lake is writing it now.
        return ()
    return tuple(canonical(entry[0]) for entry in listed)


def _after_their_imports(modules: Mapping[str, CompiledModule]) -> dict[str, CompiledModule]:
    """Those that were compiled no earlier than any of `modules` that they import."""
    times = {name: module.version[1] if module.version else 0 for name, module in modules.items()}
    return {
        name: module
        for name, module in modules.items()
        if all(times.get(imported, 0) <= times[name] for imported in module.imports)
    }


def _closed(modules: Mapping[str, CompiledModule], own: Container[str]) -> set[str]:
    """Those of `modules` that reach no own module outside them."""
    closed: set[str] = set()
    try:
        order = list(TopologicalSorter({m: c.imports for m, c in modules.items()}).static_order())
    except CycleError:  # Left by builds of different versions of the sources.
        return closed
    for module in order:
        if module in modules and all(m in closed or m not in own for m in modules[module].imports):
            closed.add(module)
    return closed
