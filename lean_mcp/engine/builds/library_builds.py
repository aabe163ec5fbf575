"""What the project's modules import from its dependencies, and whether any of that has changed."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lean_mcp.engine.builds.sources import NoShortcut
from lean_mcp.project.header import Header, Import
from lean_mcp.project.lake import Setup
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress


@dataclass(frozen=True)
class LibraryAnswer:
    modules: tuple[str, ...]
    file: str | None
    stamp: str

    @cached_property
    def header(self) -> Header:
        return _header(self.modules)

    @cached_property
    def path(self) -> Path | None:
        return None if self.file is None else Path(self.file)


class Libraries:
    """Asks Lake once for many modules. All that was built on them is void once they change."""

    def __init__(self, project: Project, progress: Progress) -> None:
        self._project = project
        self._progress = progress
        self.answers: list[LibraryAnswer] = []
        self._covered: set[str] = set()
        self.newest = 0
        """When the last of their compiled files was written."""

    def current(self) -> bool:
        return all(map(self._stands, self.answers))

    async def build(self, modules: Iterable[str], path: Path | None) -> None:
        """Lake's answer also has the options of the file at `path`."""
        wanted = [m for m in dict.fromkeys(modules) if not self._project.in_toolchain(m)]
        if not self._covered.issuperset(wanted):
            setup = _plain(await self._project.setup(_header(wanted), path, self._progress))
            self._add(LibraryAnswer(tuple(wanted), str(path) if path else None, setup.stamp), setup)

    async def resume(self, answers: list[LibraryAnswer]) -> bool:
        """Takes over an earlier server's answers, if they all stand. It runs no Lake."""
        found = []
        for answer in answers:
            setup = await self._project.recorded_setup(answer.header, answer.path)
            if setup is None or setup.stamp != answer.stamp:
                return False
            found.append((answer, setup))
        for answer, setup in found:
            self._add(answer, setup)
        return True

    async def setup(self, modules: Iterable[str], path: Path | None) -> Setup:
        """The name and options of a file, with these modules built."""
        await self.build(modules, path)
        known = (self._project.known_setup(answer.header, path) for answer in self.answers)
        found = next(filter(None, known), None)
        return _plain(found or await self._project.setup(_header(()), path, self._progress))

    def _add(self, answer: LibraryAnswer, setup: Setup) -> None:
        if answer not in self.answers:
            self.answers.append(answer)
        self._covered.update(answer.modules)
        self.newest = max(self.newest, setup.newest)

    def _stands(self, answer: LibraryAnswer) -> bool:
        known = self._project.known_setup(answer.header, answer.path)
        return known is not None and known.stamp == answer.stamp


def _header(modules: Iterable[str]) -> Header:
    return Header(False, tuple(map(Import, modules)))


def _plain(setup: Setup) -> Setup:
    if setup.plugins or setup.dynlibs or setup.options.get("compiler.postponeCompile"):
        raise NoShortcut("The project loads native code, which only Lake can build.")
    return setup
