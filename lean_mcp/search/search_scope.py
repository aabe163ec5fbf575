"""What one search covers: the index, the files that are not built, and who can describe a hit.

Every hit is confirmed by Lean during the call. What could not be searched is named in a note.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from lean_mcp.engine.backend import Backend
from lean_mcp.engine.background import Background
from lean_mcp.engine.engine import Engine
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress
from lean_mcp.search.build_status import RecentBuildStatus
from lean_mcp.search.hits import Hit, Query
from lean_mcp.search.index.catalog import Catalog
from lean_mcp.search.index.indexer import Indexer
from lean_mcp.search.index.name_index import NameIndex
from lean_mcp.search.lean_environments import LeanEnvironment, LeanEnvironments
from lean_mcp.search.modules import toolchain_libraries
from lean_mcp.search.words import words

# Searching a file that is not built means elaborating it, and building its imports.
_MAX_UNBUILT_SEARCHED = 6
_ELABORATION_SECONDS = 20
_RETRY_SECONDS = 1
_MAX_HEADERS = 4


class SearchState:
    """What a workspace keeps between searches."""

    def __init__(
        self,
        project: Project,
        engine: Engine,
        backend: Backend,
        tasks: Background,
        read: Callable[[Path], str],
        progress: Progress,
    ) -> None:
        self.project = project
        self.read = read
        self.progress = progress
        self.names = NameIndex(project, backend, tasks)
        self.indexer = Indexer(project, backend, tasks, self.names)
        self.environments = LeanEnvironments(project, engine, progress)
        self.unfinished: dict[Path | None, str] = {}
        self.groups: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
        self.build_status = RecentBuildStatus(project)

    def readable(self, path: Path) -> str:
        """A file that is too large or not UTF-8 has no declarations, and must not end a search."""
        try:
            return self.read(path)
        except LeanMcpError:
            return ""


class SearchScope:
    def __init__(self, state: SearchState, timeout: float | None) -> None:
        self.notes: list[str] = []
        self.file: list[LeanEnvironment] = []
        """The declarations of the call's file, then its imports."""
        self.unbuilt: list[LeanEnvironment] = []
        """The same for other files that are not built."""
        self._state = state
        self._timeout = timeout
        self._built: list[LeanEnvironment] | None = None

    async def open(self, query: Query, hint: str | None) -> Catalog:
        """Finds what there is to search. Other files are elaborated as `hint` allows, if at all."""
        state, indexer = self._state, self._state.indexer
        indexer.refresh()
        if query.file:
            imports = await state.environments.imports(query.file, self._timeout)
            self.file = [*await self._elaborate(query.file), imports]
        if hint is not None:
            await self.add_unbuilt(await self.worth_elaborating(hint))
        envs = [*self.file, *self.unbuilt]
        headers = [env.key for env in envs if env.index is None]
        indexer.refresh((await state.build_status.get()).version, *headers)
        await indexer.wait_until_usable()
        self.notes += indexer.notes
        live = [env.index for env in envs if env.index is not None]
        imported = self.file[-1].modules if self.file else None
        return Catalog([*live, *indexer.indexes], [*live, *indexer.own], imported)

    async def add_unbuilt(self, paths: Sequence[Path]) -> None:
        for path in paths[:_MAX_UNBUILT_SEARCHED]:
            try:
                source = Source(normalise(self._state.read(path)), path, document=str(path))
                imports = await self._state.environments.imports(source, self._timeout)
                self.unbuilt += [*await self._elaborate(source), imports]
            except LeanMcpError:
                file = self._state.project.display(path)
                self.notes.append(f"{file} was not searched: lean_compile shows what is wrong.")

    async def built(self) -> list[LeanEnvironment]:
        """Imports the built own modules, and the toolchain with the dependencies."""
        if self._built is None:
            status = await self._state.build_status.get()
            roots = (*toolchain_libraries(self._state.project), *status.libraries)
            if not (libraries := await self._import(roots)):
                raise LeanMcpError(" ".join(self.notes))
            self._built = [*await self._import(status.built), *libraries]
        return self._built

    async def everything(self) -> list[LeanEnvironment]:
        return [*self.file, *self.unbuilt, *await self.built()]

    async def describe(self, names: Sequence[str]) -> dict[str, Hit]:
        """Those of `names` that Lean confirms, in their order. The nearest one is taken."""
        found: dict[str, Hit] = {}

        async def ask(envs: Sequence[LeanEnvironment], unseen: bool) -> None:
            for env in envs:
                left = [name for name in names if name not in found]
                if env.index is not None:
                    left = [name for name in left if len(env.index.named(name))]
                for name, hit in (await env.describe(left)).items():
                    found[name] = replace(hit, needs_import=unseen)

        await ask(self.file, False)
        await ask(self.unbuilt, bool(self.file))
        if not found.keys() >= set(names):
            await ask(await self.built(), bool(self.file))
        return {name: found[name] for name in names if name in found}

    async def worth_elaborating(self, hint: str) -> list[Path]:
        """The files that are not built and have half of `hint`'s words, the last edited first."""
        status = await self._state.build_status.get()
        unbuilt = [path for path in status.unbuilt if all(path != s.source.path for s in self.file)]
        if not status.mostly_built:
            self.notes.append(_not_searched(len(unbuilt)))
            return []
        stems = [word[:4] for word in words(hint)]
        relevant = [
            path
            for path in unbuilt
            for source in [self._state.readable(path).lower()]
            if 2 * sum(stem in source for stem in stems) >= len(stems)
        ]
        if left := relevant[_MAX_UNBUILT_SEARCHED:]:
            self.notes.append(_not_searched(len(left)))
        return relevant

    async def _elaborate(self, source: Source) -> list[LeanEnvironment]:
        """A file's own declarations. A proof that never ends delays only one search."""
        state = self._state
        again = state.unfinished.pop(source.path, None) == source.text
        seconds = self._timeout or (_RETRY_SECONDS if again else _ELABORATION_SECONDS)
        try:
            return [await state.environments.own(source, seconds)]
        except Stopped as stopped:
            state.unfinished[source.path] = source.text
            file = state.project.display(source.path or Path())
            self.notes.append(f"{file} was not searched: Lean stopped {stopped.description}")
            return []

    async def _import(self, modules: tuple[str, ...]) -> list[LeanEnvironment]:
        """Environments for `modules`, in halves if Lean cannot import them all together."""
        pending = list(self._state.groups.get(modules, [modules] if modules else []))
        envs: dict[tuple[str, ...], LeanEnvironment] = {}
        failed: list[str] = []
        while pending and len(envs) < _MAX_HEADERS:
            group = pending.pop(0)
            try:
                header = "".join(f"import {module}\n" for module in group)
                source = Source(header, document=header)
                envs[group] = await self._state.environments.imports(source, self._timeout)
            except ImportsFailed:
                if half := len(group) // 2:
                    pending[:0] = [group[:half], group[half:]]
                else:
                    failed += group
        if left := failed + [module for group in pending for module in group]:
            self.notes.append(f"Not searched, since importing failed: {', '.join(left[:8])}.")
        if len(envs) > 1:
            self._state.groups[modules] = [*envs, *pending, *((name,) for name in failed)]
        return list(envs.values())


def _not_searched(count: int) -> str:
    return f"Own files not built, so not searched: {count}. Give `path`, or run `lake build`."
