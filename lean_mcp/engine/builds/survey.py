"""Finds the compiled modules whose results a patch below them could have changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio
from cachetools import LRUCache

from lean_mcp.engine.builds.compiled import Compiled
from lean_mcp.engine.builds.library_builds import Libraries
from lean_mcp.engine.builds.sources import below, importing
from lean_mcp.engine.builds.versions import loading
from lean_mcp.engine.dispatcher import Dispatcher
from lean_mcp.engine.lean_process import Work
from lean_mcp.engine.operations.building import Changes, Patched, SurveyModules, SurveyQuestion
from lean_mcp.engine.operations.request import InexactImports, WorkerFailure
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import Opening, Source
from lean_mcp.project.lake import ImportsFailed

_SECONDS = 120.0


@dataclass(frozen=True)
class Reliance:
    """A compiled module that stands for itself on imports with these patches."""

    compiled: Compiled
    patches: frozenset[Patched]
    edited: bool = False
    """Only its proofs are replayed, on imports that still have the removed theorems. The worker
    then looks for those in the new text, so a file can follow a renaming."""

    @property
    def names(self) -> frozenset[str]:
        """The theorems that have come, gone or been restated since it was compiled."""
        differing = _statements(self.compiled.patches) ^ _statements(self.patches)
        removed = (name for p in self.patches for name in p.patch.removed if self.edited)
        return frozenset(name for name, _ in differing).difference(removed)

    @property
    def key(self) -> object:
        proofs = frozenset(
            (p.patch.module, name) for p in self.patches for name, _ in p.patch.proofs
        )
        return self.compiled.id, self.names, proofs


def _statements(patches: frozenset[Patched]) -> set[tuple[str, str]]:
    added = {pair for p in patches for pair in zip(p.patch.added, p.statements, strict=True)}
    return added | {(name, "") for p in patches for name in p.patch.removed}


class Survey:
    """A process imports the modules, parses each one once, and is kept for later patches."""

    def __init__(self, dispatcher: Dispatcher, libraries: Libraries) -> None:
        self._dispatcher = dispatcher
        self._libraries = libraries
        self._holds: LRUCache[object, bool] = LRUCache(1 << 16)
        self._imported: list[Compiled] = []
        self._turn = anyio.Lock()

    async def doubtful(
        self, asked: Sequence[Reliance], usable: dict[Path, Compiled]
    ) -> list[Compiled]:
        """`usable` has them and their imports, each after its own. Others may be asked next."""
        asked = [item for item in asked if item.patches != item.compiled.patches]
        if any(item.key not in self._holds for item in asked):
            async with self._turn:
                await self._ask_new(asked, usable)
        return [item.compiled for item in asked if not self._holds.get(item.key)]

    async def prepare(self, compiled: Sequence[Compiled], usable: dict[Path, Compiled]) -> None:
        async with self._turn:
            await self._ask_new([Reliance(c, frozenset()) for c in compiled], usable)

    async def _ask_new(self, asked: list[Reliance], usable: dict[Path, Compiled]) -> None:
        if new := [item for item in asked if item.key not in self._holds]:
            modules = [compiled.module for compiled in usable.values()]
            tops = (item.compiled.module.path for item in new)
            needed = {usable[module.path] for module in below(modules, tops)}
            known = self._imported
            if not (needed.issubset(known) and all(compiled.intact for compiled in known)):
                known = list(usable.values())
            await self._ask(new, known)

    async def _ask(self, asked: list[Reliance], imported: list[Compiled]) -> None:
        """Modules that cannot be imported together, such as two programs, are asked in halves."""
        try:
            answers = await self._answers(asked, imported)
            self._imported = imported
        except ImportsFailed:
            modules = [compiled.module for compiled in imported]
            for half in (asked[: len(asked) // 2], asked[len(asked) // 2 :]):
                needed = set(below(modules, (item.compiled.module.path for item in half)))
                if half and (len(half), len(needed)) != (len(asked), len(modules)):
                    await self._ask(half, [c for c in imported if c.module in needed])
            return
        except (WorkerFailure, Stopped, InexactImports):  # The last is for a name that clashes.
            return
        for item, holds in zip(asked, answers, strict=True):
            self._holds[item.key] = bool(holds)

    async def _answers(self, asked: list[Reliance], imported: list[Compiled]) -> list[bool | None]:
        patches = sorted({p.patch for i in asked for p in i.patches}, key=lambda p: p.module)
        names = [compiled.module.name for compiled in imported]
        work = Work(Source(""), _SECONDS, changes=Changes(patches, names, True), passing=True)
        opening = Opening(importing(compiled.module for compiled in imported), None)
        setup = loading(await self._libraries.setup((), imported[-1].module.path), imported)
        questions = [SurveyQuestion(i.compiled.module.name, sorted(i.names)) for i in asked]
        for _ in range(3):
            request = SurveyModules(questions)
            answers = await self._dispatcher.perform(request, work, opening, "reader", setup)
            if None not in answers:
                break
            for question, item, answer in zip(questions, asked, answers, strict=True):
                if answer is None:
                    question.text = item.compiled.module.text
                    question.notes = item.compiled.notes or ()
        return answers
