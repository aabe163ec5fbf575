"""Has Lake build, in the background, what was answered without it, and compares the two."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from lean_mcp.engine.background import Background
from lean_mcp.engine.builds.compiled import CompiledFolder
from lean_mcp.engine.builds.lake_builds import LakeBuilds
from lean_mcp.engine.builds.sources import OwnModule
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.idle_build import when_idle
from lean_mcp.project.project import Project
from lean_mcp.system.stamps import Stamps, signature

_QUIET_SECONDS = 2.0


@dataclass(frozen=True)
class _Expected:
    lake: LakeBuilds
    modules: list[OwnModule]
    due: float = field(default_factory=lambda: anyio.current_time() + _QUIET_SECONDS)

    def stands(self) -> bool:
        return all(signature(str(module.path)) == module.signature for module in self.modules)


@dataclass
class _Correction:
    text: str
    files: Stamps
    """The module's source, and its trace."""
    told: bool = False


class FollowUp:
    def __init__(self, project: Project, tasks: Background) -> None:
        self._project = project
        self._tasks = tasks
        self._expected: dict[Hashable, _Expected] = {}
        self._running = False
        self._scope = anyio.CancelScope()
        self.distrusted: set[Path] = set()
        """The modules that Lake has contradicted us on. They get no more shortcuts."""
        self._corrections: list[_Correction] = []
        self.folder = CompiledFolder(project.compiled_dir)

    def expect(self, key: Hashable, lake: LakeBuilds, modules: list[OwnModule]) -> None:
        """Notes that this closure was said to build. It replaces what was said under that key."""
        if not self._project.settings.watch or len(lake.current(modules)) == len(modules):
            return
        if (known := self._expected.get(key)) is None or known.modules != modules:
            self._expected.pop(key, None)
            self._expected[key] = _Expected(lake, modules)
        if not self._running:
            self._running = True
            self._tasks.start(self._run)

    def take_corrections(self) -> list[str]:
        """Each comes once."""
        new = [correction for correction in self._corrections if not correction.told]
        for correction in new:
            correction.told = True
        return [correction.text for correction in new]

    def standing_corrections(self) -> list[str]:
        """Those about files that have been neither changed nor built since."""
        return [correction.text for correction in self._corrections if correction.files.current()]

    def stop(self) -> None:
        """Drops what was expected. A build that is running gives up."""
        self._expected.clear()

    def close(self) -> None:
        self.stop()
        self._scope.cancel()
        self.folder.close()

    async def _run(self) -> None:
        try:
            with anyio.CancelScope() as self._scope:
                while self._expected:
                    key, expected = next(iter(self._expected.items()))
                    await anyio.sleep_until(expected.due)
                    finished = True
                    with suppress(LeanMcpError):
                        finished = await self._compare(expected)
                    if self._expected.get(key) is expected:
                        del self._expected[key]
                        if not finished and expected.stands():
                            self._expected[key] = _Expected(expected.lake, expected.modules)
        finally:
            self._running = False

    async def _compare(self, expected: _Expected) -> bool:
        """False if the build had to give way."""
        project, lake, modules = self._project, expected.lake, expected.modules
        if len(lake.current(modules)) == len(modules):
            return True

        def wanted() -> bool:
            return bool(self._expected) and expected.stands()

        errors = await when_idle(project, lambda: lake.build(modules, lambda _: None), wanted)
        if errors is None or not wanted():
            return False
        trusted = {project.display(m.path): m for m in modules if m.path not in self.distrusted}
        for error in errors:
            if module := trusted.pop(error.path or "", None):
                self.distrusted.add(module.path)
                text = (
                    "Correction: `lake build` fails where an earlier reply found no error. "
                    f"That file now gets no shortcut.\n{error}"
                )
                files = Stamps([module.path, lake.trace(module.name)])
                self._corrections.append(_Correction(text, files))
        return True
