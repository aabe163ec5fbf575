"""The project's own modules as they are on disk, and the imports between them."""

from collections.abc import Awaitable, Callable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from lean_mcp.engine.source import normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import Header, Import, module_name, name_parts
from lean_mcp.project.lake import ImportFailure, ImportsFailed
from lean_mcp.project.lakefile import Lakefile
from lean_mcp.project.project import Project
from lean_mcp.system.stamps import Signature, signature

_NO_HEADER = Header(False, ())


class NoShortcut(LeanMcpError):
    """The request has to wait for Lake's own build, which also explains whatever is wrong."""


@dataclass(frozen=True, eq=False)
class OwnModule:
    name: str
    path: Path
    signature: Signature | None
    importable: bool
    """False for the root of an executable."""
    text: str = ""
    header: Header = _NO_HEADER
    imports: tuple[Path, ...] = ()
    """Those that it imports directly of the project's own modules."""
    libraries: tuple[str, ...] = ()
    """Its other imports."""
    faults: tuple[ImportFailure, ...] = ()
    """Why Lean cannot even start on it."""
    proposed: bool = False
    """Its text is not on disk, so Lake can build neither it nor what imports it."""


class ModuleSources:
    """Valid for one lakefile."""

    def __init__(
        self, project: Project, lakefile: Lakefile, header: Callable[[str], Awaitable[Header]]
    ) -> None:
        self._project = project
        self._lakefile = lakefile
        self._header = header
        self._known: dict[Path, OwnModule] = {}
        self._proposed: dict[Path, str] = {}
        self._path_of = cache(lambda module: lakefile.source_of(name_parts(module)))

    def fork(self) -> "ModuleSources":
        """A copy for `propose`."""
        fork = copy(self)
        fork._known, fork._proposed = dict(self._known), {}
        return fork

    def propose(self, path: Path, text: str) -> None:
        """Takes this as the text of a file, which need not exist."""
        self._proposed[path] = text
        self._known.pop(path, None)

    def owns(self, path: Path | None) -> bool:
        return path is not None and self._lakefile.module_of(path) is not None

    def split(self, imports: Iterable[Import]) -> tuple[tuple[Path, ...], tuple[str, ...]]:
        """The files of the project's own modules among these, and the names of the others."""
        found = {i.module: self._path_of(i.module) for i in imports}
        own = tuple(path for path in found.values() if path)
        return own, tuple(module for module, path in found.items() if not path)

    def imported_whole(self, header: Header) -> tuple[Path, ...]:
        """The project's modules whose private parts it sees, through `import all`."""
        return self.split(i for i in header.imports if i.all)[0]

    async def closure(self, paths: Iterable[Path]) -> list[OwnModule]:
        """These modules and all that they import, each after its imports."""
        found: dict[Path, OwnModule] = {}
        pending = list(paths)
        for path in pending:
            if path not in found:
                found[path] = await self._module(path)
                pending += found[path].imports
        while True:
            try:
                order = TopologicalSorter({p: m.imports for p, m in found.items()}).static_order()
                return [found[path] for path in order]
            except CycleError as error:
                cycle = [found[path] for path in reversed(error.args[1])]
                text = f"import cycle: {' → '.join(module.name for module in cycle)}"
                found[cycle[0].path] = replace(cycle[0], imports=(), faults=_fault(text))

    async def _module(self, path: Path) -> OwnModule:
        now, known = signature(str(path)), self._known.get(path)
        if known and known.signature == now and not known.faults:
            return known
        if (parts := self._lakefile.module_of(path)) is None:
            raise NoShortcut(f"{path} has several names.")
        module = OwnModule(module_name(parts), path, now, self._lakefile.in_library(path))
        module = replace(module, proposed=path in self._proposed)
        try:
            text = self._proposed[path] if module.proposed else self._read(path)
            header = await self._header(text)
        except ImportsFailed as failed:
            return replace(module, faults=tuple(failed.errors))
        imports, libraries = self.split(header.imports)
        unknown = [i.module for i in header.imports if not self._exists(i.module)]
        faults = _fault(f"unknown module {unknown[0]}") if unknown else ()
        imports = tuple(file for file in imports if file.exists()) if unknown else imports
        self._known[path] = module = replace(
            module, text=text, header=header, imports=imports, libraries=libraries, faults=faults
        )
        return module

    def _exists(self, module: str) -> bool:
        return self._project.has_module(module) or self._path_of(module) in self._proposed

    def _read(self, path: Path) -> str:
        try:
            return normalise(self._project.read(path))
        except LeanMcpError as error:
            raise ImportsFailed([*_fault(str(error))]) from None


def _fault(text: str) -> tuple[ImportFailure, ...]:
    return (ImportFailure(None, 1, 1, text),)


def below(modules: list[OwnModule], tops: Iterable[Path]) -> list[OwnModule]:
    """Those of a closure that `tops` reach, themselves included, in the same order."""
    wanted = set(tops)
    for module in reversed(modules):
        if module.path in wanted:
            wanted.update(module.imports)
    return [module for module in modules if module.path in wanted]


def as_saved(modules: list[OwnModule]) -> list[OwnModule]:
    """Those of a closure that are not proposed, and import nothing that is."""
    found: dict[Path, OwnModule] = {}
    for module in modules:
        if not module.proposed and all(path in found for path in module.imports):
            found[module.path] = module
    return list(found.values())


def importing(modules: Iterable[OwnModule]) -> Header:
    """A header that imports all of these, and names only those that no other one imports."""
    listed = list(modules)
    covered = {path for module in listed for path in module.imports}
    return Header(False, tuple(Import(m.name) for m in listed if m.path not in covered))
