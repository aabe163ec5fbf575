"""The builds that Lake has vouched for, kept for the next server."""

import itertools
from collections.abc import Callable, Iterable
from pathlib import Path

import anyio
import msgspec
from xxhash import xxh3_128_hexdigest

from lean_mcp.engine.builds.compiled import endings_of, identity
from lean_mcp.engine.builds.library_builds import Libraries, LibraryAnswer
from lean_mcp.engine.builds.sources import OwnModule
from lean_mcp.project.startup_records import Records

_KEY = "builds"
_MOST_ANSWERS = 6
"""Lake is quicker to answer for all the libraries at once than we are to verify more."""


class _Vouched(msgspec.Struct):
    libraries: list[LibraryAnswer]
    marks: dict[str, str]


class BuildRecord:
    """A module's *mark* is a hash of its text, its built files and the marks of its imports.

    Marks count only while the libraries are those that Lake saw.
    """

    def __init__(
        self, records: Records | None, libraries: Libraries, stem: Callable[[str], str]
    ) -> None:
        """`stem` gives the path of a module's built files, without their endings."""
        self._records = records
        self._libraries = libraries
        self._stem = stem
        self._vouched: dict[str, str] = {}
        self._was_read = False
        self._reading = anyio.Lock()

    async def read(self) -> bool:
        """Whether it knows of any build. Only the first call looks at the disk."""
        async with self._reading:
            if self._records and not self._was_read:
                kept = self._records.read(_KEY, _Vouched)
                worthwhile = kept and len(kept.libraries) <= _MOST_ANSWERS
                if kept and worthwhile and await self._libraries.resume(kept.libraries):
                    self._vouched = kept.marks | self._vouched
                self._was_read = True
        return bool(self._vouched)

    def marks(self, modules: Iterable[OwnModule]) -> dict[OwnModule, str]:
        """For a closure as it is now. Without one for a module, there is none for its importers."""
        found: dict[OwnModule, str] = {}
        by_path: dict[Path, str] = {}
        for module in modules if self._records else ():
            stem = self._stem(module.name)
            endings = (*itertools.chain(*endings_of(module)), ".ilean", ".trace")
            files = [identity(stem + ending) for ending in endings]
            imports = [by_path.get(path) for path in module.imports]
            if files[0] and all(imports) and not module.faults:
                described = f"{(module.path, files, imports)!r}{module.text}"
                found[module] = by_path[module.path] = xxh3_128_hexdigest(described.encode())
        return found

    def vouches(self, module: OwnModule, mark: str) -> bool:
        return self._vouched.get(module.name) == mark

    def add(self, marks: dict[OwnModule, str]) -> None:
        new = {module.name: mark for module, mark in marks.items()}
        if self._records and not new.items() <= self._vouched.items():
            self._vouched |= new
            self._records.write(_KEY, _Vouched(self._libraries.answers, self._vouched))
