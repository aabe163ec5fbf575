"""Builds and tests the worker's optional parts: in the background, or for a call that needs one."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import anyio

from lean_mcp.engine import selftest
from lean_mcp.engine.parts import PARTS, Part, PartMissing
from lean_mcp.engine.worker import Worker
from lean_mcp.project.own_programs import BuildFailed, OwnPackage
from lean_mcp.project.toolchain import Progress

_PAUSE_SECONDS = 0.5


class PartBuilder:
    def __init__(
        self, package: OwnPackage, spawn: Callable[[], Awaitable[Worker]], progress: Progress
    ) -> None:
        self._package = package
        self._spawn = spawn
        self._progress = progress
        self._ready: dict[Part, list[Path]] = {}
        self._turns = {part: anyio.Lock() for part in PARTS}
        self._in_background = anyio.CancelScope()

    async def libraries(self, part: Part) -> list[Path]:
        """What a worker has to load. Waits until that is built, or raises `PartMissing`."""
        if part in self._ready:
            return self._ready[part]
        if self._turns[part].locked():
            self._progress(f"Waiting for the build of the worker's part {part.name}")
        return await self._prepare(part, self._progress)

    async def build_in_turn(self) -> None:
        """For the background. In each pause, a call that waits for a part gets to build it."""
        with self._in_background:
            for part in PARTS:
                await anyio.sleep(_PAUSE_SECONDS)
                with suppress(PartMissing):
                    await self._prepare(part, lambda _: None)

    def stop_building(self) -> None:
        """Ends `build_in_turn`, which would go on for a toolchain that is no longer in use."""
        self._in_background.cancel()

    async def missing(self) -> list[PartMissing]:
        """Builds all the parts at once, and gives those that do not work."""
        targets = dict.fromkeys(target for part in PARTS for target in part.libraries)
        with suppress(BuildFailed):
            await self._package.build(list(targets), self._progress)
        found = []
        for part in PARTS:
            try:
                await self.libraries(part)
            except PartMissing as missing:
                found.append(missing)
        return found

    async def _prepare(self, part: Part, progress: Progress) -> list[Path]:
        """A failure is remembered on disk alone, where `lean-mcp doctor` can clear it."""
        async with self._turns[part]:
            if part not in self._ready:
                try:
                    libraries = await self._package.build(part.libraries, progress)
                except BuildFailed as failed:
                    raise PartMissing(part, str(failed)) from None
                if faults := await selftest.part_faults(self._spawn, part, libraries, progress):
                    raise PartMissing(part, f"It failed its self-test: {selftest.summary(faults)}")
                self._ready[part] = libraries
            return self._ready[part]
