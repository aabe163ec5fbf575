"""What the project's modules import from its dependencies, and whether any of that has changed."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lean_mcp.engine.builds.sources import NoShortcut
from lean_mcp.project.header import Header, Import
from lean_mcp.project.lake import Setup
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress

_NOTHING = Header(False, ())


@dataclass(frozen=True)
class _Answer:
    header: Header
    path: Path | None
    stamp: str


class Libraries:
    """Asks Lake once for many modules. All that was built on them is void once they change."""

    def __init__(self, project: Project, progress: Progress) -> None:
        self._project = project
        self._progress = progress
        self._answers: list[_Answer] = []
        self._covered: set[str] = set()
        self.newest = 0
        """When the last of their compiled files was written."""

    def current(self) -> bool:
        return all(map(self._stands, self._answers))

    async def build(self, modules: Iterable[str], path: Path | None) -> None:
        """Lake's answer also has the options of the file at `path`."""
        wanted = [m for m in dict.fromkeys(modules) if not self._project.in_toolchain(m)]
        if not self._covered.issuperset(wanted):
            header = Header(False, tuple(map(Import, wanted)))
            setup = _plain(await self._project.setup(header, path, self._progress))
            self._answers.append(_Answer(header, path, setup.stamp))
            self._covered.update(wanted)
            self.newest = max(self.newest, setup.newest)

    async def setup(self, modules: Iterable[str], path: Path | None) -> Setup:
        """The name and options of a file, with these modules built."""
        await self.build(modules, path)
        known = (self._project.known_setup(answer.header, path) for answer in self._answers)
        found = next(filter(None, known), None)
        return _plain(found or await self._project.setup(_NOTHING, path, self._progress))

    def _stands(self, answer: _Answer) -> bool:
        known = self._project.known_setup(answer.header, answer.path)
        return known is not None and known.stamp == answer.stamp


def _plain(setup: Setup) -> Setup:
    if setup.plugins or setup.dynlibs or setup.options.get("compiler.postponeCompile"):
        raise NoShortcut("The project loads native code, which only Lake can build.")
    return setup
