"""Checks the project as it would be with other texts in some files, and writes none of them."""

from collections.abc import Sequence
from pathlib import Path

from lean_mcp.engine.builds.shortcuts import ModuleResult, Shortcuts
from lean_mcp.engine.builds.versions import Version
from lean_mcp.engine.engine import Engine
from lean_mcp.engine.lean_process import Work
from lean_mcp.engine.operations.refactoring import CompareCompiled
from lean_mcp.engine.operations.request import R, Request
from lean_mcp.engine.source import Opening, Source


class TrialBuild:
    """Every method may raise `NoShortcut`, since Lake cannot stand in for it."""

    def __init__(self, engine: Engine, shortcuts: Shortcuts | None, seconds: float) -> None:
        """Without `shortcuts`, a proposed text reaches no importer. `seconds` is for each file."""
        self._engine = engine
        self._shortcuts = shortcuts
        self._fork = shortcuts.fork() if shortcuts else None
        self._seconds = seconds

    @property
    def crosses_imports(self) -> bool:
        return self._fork is not None

    async def call(self, request: Request[R], path: Path, text: str) -> R:
        """Serves a request about a text, on the imports as they were proposed."""
        source = Source(text, path, document=str(path))
        if self._fork is None:
            return await self._engine.call(request, source, self._seconds)
        await self._engine.prepare(type(request))
        opening = Opening(await self._engine.header(text), path)
        return await self._fork.perform(request, Work(source, self._seconds), opening)

    def propose(self, path: Path, text: str) -> None:
        if self._fork:
            self._fork.propose(path, text)

    async def check_modules(self, paths: Sequence[Path]) -> dict[Path, ModuleResult]:
        return await self._fork.check_modules(paths, None) if self._fork else {}

    async def changed(self, before: Version, after: Version, alike: Sequence[str]) -> list[str]:
        """The declarations whose meaning differs between two versions of one text."""
        old, new = _files(before), _files(after)
        if not (self._fork and before.compiled and after.compiled) or old == new:
            return []
        request = CompareCompiled(old, new, alike)
        return await self._fork.read_compiled(request, before.compiled, after.compiled)

    def keep(self) -> None:
        """Call it when the texts are written, so that they are not checked a second time."""
        if self._shortcuts and self._fork:
            self._shortcuts.absorb(self._fork)


def _files(version: Version) -> list[str]:
    patch = version.patched.patch.file if version.patched else None
    return [*filter(None, [version.compiled.olean if version.compiled else None, patch])]
