"""The project's Lean files as they were read at one moment, and the imports between them."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Self, TypeVar

from anyio.to_thread import run_sync

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.source import normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import Header, module_name, name_parts
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.system.files import on_disk

T = TypeVar("T")


class Refused(LeanMcpError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"Nothing changed: {reason}")


@dataclass(frozen=True, eq=False)
class LeanFile:
    path: Path
    name: str
    """Its path as replies show it."""
    module: str | None
    """None if no target of the lakefile has it."""
    saved: str | None
    """With its own line ends. None for a file that is to be made."""
    header: Header = field(default=Header(False, ()))
    fault: str = ""
    """Why Lean cannot start on it."""

    @cached_property
    def text(self) -> str:
        return normalise(self.saved or "")

    @cached_property
    def data(self) -> bytes:
        return self.text.encode()

    def has(self, words: Iterable[str]) -> bool:
        return any(word in self.text and word_pattern(word).search(self.text) for word in words)


def word_pattern(word: str) -> re.Pattern[str]:
    """Matches wherever the word may be a component of a name."""
    return re.compile(rf"(?<![A-Za-z_]){re.escape(word)}(?![A-Za-z0-9_'!?])")


def canonical_name(name: str) -> str:
    return module_name(name_parts(name))


def closure(tops: Iterable[T], following: Callable[[T], Iterable[T]]) -> set[T]:
    """These and all that follows from them."""
    found = set(pending := list(tops))
    for item in pending:
        new = set(following(item)) - found
        found |= new
        pending += new
    return found


def in_order(imports: Mapping[LeanFile, Iterable[LeanFile]]) -> list[LeanFile]:
    """Each after its imports."""
    try:
        return list(TopologicalSorter(imports).static_order())
    except CycleError as error:
        cycle = " → ".join(file.name for file in reversed(error.args[1]))
        raise Refused(f"the imports form a cycle: {cycle}.") from None


class ProjectFiles:
    def __init__(
        self, ws: Workspace, files: list[LeanFile], seen: dict[Path, bytes | None]
    ) -> None:
        """Use `read`."""
        self._ws, self._seen = ws, seen
        self._modules = {file.module: file for file in files if file.module}
        self.imports = {
            file: [*filter(None, (self.of_module(i.module) for i in file.header.imports))]
            for file in files
        }
        self.all = in_order(self.imports)

    @classmethod
    async def read(cls, ws: Workspace) -> Self:
        lakefile = (await ws.project.current_layout(ws.progress)).lakefile
        seen, files = await run_sync(_contents, ws), []
        for path, data in seen.items():
            parts = lakefile.module_of(path) if lakefile else None
            saved, header, fault = (data or b"").decode(errors="replace"), LeanFile.header, ""
            try:
                saved = ws.read(path)
                header = await ws.engine.header(normalise(saved))
            except ImportsFailed as failed:
                fault = failed.errors[0].message
            except LeanMcpError as error:
                fault = str(error)
            module = module_name(parts) if parts else None
            files.append(LeanFile(path, ws.project.display(path), module, saved, header, fault))
        imported = {canonical_name(i.module) for file in files for i in file.header.imports}
        for path, module in (await run_sync(ws.project.layout.modules)).items():
            # It is built with the rest, and may use the name.
            if module in imported or (lakefile and lakefile.builds_by_default(path)):
                ws.project.require_visible(path, f"Nothing changed: {ws.project.display(path)}")
        return cls(ws, files, seen)

    def unchanged(self) -> bool:
        return _contents(self._ws) == self._seen

    def at(self, path: Path) -> LeanFile | None:
        return next((file for file in self.all if file.path == path), None)

    def of_module(self, module: str | None) -> LeanFile | None:
        return self._modules.get(canonical_name(module)) if module else None

    def above(self, *files: LeanFile) -> list[LeanFile]:
        """These, and all that import them or have imports that cannot be read."""
        found = set(files)
        for file in self.all:
            if file.fault or not found.isdisjoint(self.imports[file]):
                found.add(file)
        return [file for file in self.all if file in found]


def _contents(ws: Workspace) -> dict[Path, bytes | None]:
    project = ws.project
    listed = filter(project.is_visible, project.layout.lean_files(project.root))
    return {path: on_disk(path) for path in listed}
