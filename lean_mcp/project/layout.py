"""Where a project's files are, and which of them a tool may read or write."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import module_files, module_name
from lean_mcp.project.lakefile import Lakefile
from lean_mcp.project.manifest import Package
from lean_mcp.project.startup_records import Records
from lean_mcp.project.toolchain import Toolchain

# Python's stand-ins for such bytes. A file with one in its path can be neither imported nor shown.
_NOT_UTF8 = re.compile(r"[\udc80-\udcff]")


@dataclass(frozen=True)
class Layout:
    """Every path in here is absolute and free of symbolic links."""

    root: Path
    toolchain: Toolchain
    packages: list[Package] = field(default_factory=list)
    package_sources: tuple[Path, ...] = ()
    package_libs: tuple[Path, ...] = ()
    lakefile: Lakefile | None = None
    records: Records | None = field(default=None, compare=False)
    """For Lake's answers about builds. None if those can rest on files that we do not know."""

    @cached_property
    def source_dirs(self) -> list[Path]:
        own_first = sorted(self.package_sources, key=lambda folder: not self.is_own(folder))
        return [*(own_first or [self.root]), *(d.resolve() for d in self.toolchain.source_dirs)]

    @cached_property
    def lean_path(self) -> tuple[Path, ...]:
        return (*self.package_libs, self.toolchain.lib_dir)

    @cached_property
    def own_lib_dirs(self) -> tuple[Path, ...]:
        """Built from files that an agent can edit, which includes packages inside the project."""
        fixed = self._fixed_dirs
        return tuple(d for d in self.package_libs if not any(map(d.is_relative_to, fixed)))

    @cached_property
    def _fixed_dirs(self) -> list[Path]:
        """Dependencies and the toolchain. One that contains the project is not counted."""
        folders = [p.folder for p in self.packages if not p.editable] + [self.toolchain.prefix]
        return [folder for folder in folders if not self.root.is_relative_to(folder)]

    def is_own(self, path: Path) -> bool:
        return path.is_relative_to(self.root) and not any(
            map(path.is_relative_to, self._fixed_dirs)
        )

    def resolve(self, path: str, *, write: bool = False) -> Path:
        if not path or "\0" in path or len(path) > 4096:
            raise LeanMcpError("Give the path of a file, relative to the project.")
        try:
            found = self._locate(path)
        except (OSError, UnicodeError) as error:
            raise LeanMcpError(f"Cannot use the path {path[:200]!r}: {error}") from error
        if not found.is_relative_to(self.root) and not any(
            map(found.is_relative_to, self._readable_dirs)
        ):
            raise LeanMcpError(
                f"{path} is outside the project ({self.root}), its dependencies and Lean's sources."
            )
        if write:
            if not self.is_own(found) or {".lake", ".git"} & {*found.relative_to(self.root).parts}:
                raise LeanMcpError(
                    f"{path} is read-only: it is not one of the project's own files."
                )
            # The manifest and lean-toolchain choose programs that run outside the sandbox.
            if found.suffix != ".lean":
                raise LeanMcpError(f"{path} is not a .lean file, and only those can be written.")
        return found

    @cached_property
    def _readable_dirs(self) -> list[Path]:
        return [*(p.folder for p in self.packages), *self.source_dirs]

    def _locate(self, path: str) -> Path:
        """The project's file of that name if it exists, else a library's, else a new file."""
        places = (base / path for base in (self.root, *self.source_dirs))
        found = next((place for place in places if place.exists()), self.root / path)
        return Path(os.path.realpath(found))

    def display(self, path: Path) -> str:
        path = self.root / path
        if self.is_own(path):
            return str(path.relative_to(self.root))
        # The deepest folder gives the name that matches the module's.
        for base in sorted([*self.source_dirs, self.root], key=lambda d: -len(d.parts)):
            if path.is_relative_to(base):
                short = str(path.relative_to(base))
                if self._locate(short) == path:
                    return short
        return str(path)

    def display_logged(self, path: Path) -> str:
        """Like `display`, for a path in Lake's log, which is relative to its own package."""
        places = (base / path for base in (self.root, *(p.folder for p in self.packages)))
        found = next((place for place in places if os.path.exists(place)), None)  # noqa: PTH110
        return self.display(found.resolve()) if found else str(path)

    def source_of(self, module: str) -> Path | None:
        return next(module_files(self.source_dirs, module, ".lean"), None)

    def olean_of(self, module: str) -> Path | None:
        return next(module_files(self.lean_path, module, ".olean"), None)

    def in_toolchain(self, module: str) -> bool:
        built = any(module_files([self.toolchain.lib_dir], module, ".olean"))
        return built and not any(module_files(self.package_sources, module, ".lean"))

    def lean_files(self, folder: Path) -> Iterator[Path]:
        """The project's own Lean sources in a folder, outside hidden folders and environments."""
        for parent, inner, names in os.walk(folder, followlinks=True):
            if "pyvenv.cfg" in names or not self.is_own(Path(parent)):
                inner.clear()
                continue
            inner[:] = sorted(name for name in inner if self._is_listed(Path(parent, name)))
            for name in sorted(names):
                source = name.endswith(".lean") and name[0] != "." and name != "lakefile.lean"
                if source and not _NOT_UTF8.search(parent + name):
                    yield Path(parent, name)

    def _is_listed(self, folder: Path) -> bool:
        """Lake follows a link in a library. We do if it stays in the project, and is no loop."""
        if folder.name[0] == "." or folder.name == "node_modules":
            return False
        if not folder.is_symlink():
            return True
        real = folder.resolve()
        loops = any(above.resolve().is_relative_to(real) for above in folder.parents)
        in_library = self.lakefile is not None and self.lakefile.in_library(folder / "A.lean")
        return in_library and self.is_own(real) and not loops

    def modules(self) -> dict[Path, str]:
        """The files that the lakefile's targets have, with their modules' names."""
        if self.lakefile is None:
            return {}
        names = {file: self.lakefile.module_of(file) for file in self.lean_files(self.root)}
        return {file: module_name(name) for file, name in names.items() if name}
