"""What one search covers: the index, the files that are not built, and who can describe a hit.

Every hit is confirmed by Lean during the call. What could not be searched is named in a note.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import anyio

from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.search.hits import Hit, Query
from lean_mcp.search.index.catalog import Catalog
from lean_mcp.search.lean_environments import LeanEnvironment
from lean_mcp.search.modules import module_of
from lean_mcp.search.search_state import SearchState
from lean_mcp.search.unbuilt_files import MAX_ELABORATED, cheap_to_elaborate, in_use, may_open
from lean_mcp.search.words import words

_SEARCH_SECONDS = 20
_RETRY_SECONDS = 1


class SearchScope:
    def __init__(self, state: SearchState, timeout: float | None) -> None:
        self.notes: list[str] = []
        self.file: list[LeanEnvironment] = []
        """The declarations of the call's file, then its imports."""
        self.imported: frozenset[str] | None = None
        """The modules that the call's file sees."""
        self.unbuilt: list[LeanEnvironment] = []
        """The declarations of other files that are not built."""
        self._unbuilt_imports: list[LeanEnvironment] = []
        self._state = state
        self._timeout = timeout
        self._built: list[LeanEnvironment] | None = None
        self._named: Path | None = None
        self._passed_over = 0
        self._elaborating = 0.0
        self._deadline = math.inf

    async def open(self, query: Query, hint: str, *, goal: bool = False) -> Catalog:
        """Finds what there is to search. Other files are elaborated if they have `hint`'s words.

        For a `goal`, they are those that the file imports.
        """
        state, indexer = self._state, self._state.indexer
        indexer.refresh()
        if query.file:
            await self.add_file(query.file, at_any_cost=goal)
        paths = await self.worth_elaborating(hint, only_imported=goal)
        await self.add_unbuilt(paths, noting=not goal)
        status, dependencies = await state.builds.own(), await state.builds.dependencies()
        envs = [*self.file, *self.unbuilt, *self._unbuilt_imports]
        headers = [env.modules for env in envs if env.index is None and env.opens is None]
        indexer.refresh(status.version, dependencies.version, *headers)
        with anyio.move_on_after(self._timeout):
            await indexer.wait_until_usable()
        self.notes += indexer.notes
        live = [env.index for env in envs if env.index is not None]
        indexed = {module for index in indexer.own for module in index.modules} - status.built
        gone = {m for m in indexed if m in status.files or not state.project.source_of(m)}
        indexes, own = [*live, *indexer.indexes], [*live, *indexer.own]
        return Catalog(indexes, own, self.imported, dict.fromkeys(indexer.own, frozenset(gone)))

    def seconds_left(self) -> float:
        """For testing candidates, which always gets a part of the time."""
        whole, now = self._timeout or _SEARCH_SECONDS, anyio.current_time()
        if self._deadline == math.inf:
            self._deadline = now + max(whole - self._elaborating, whole / 4)
        return max(self._deadline - now, 0)

    def ran_out_of_time(self) -> None:
        seconds = self._timeout or _SEARCH_SECONDS
        self._note(
            f"Partial: the search stopped after {seconds:g} s. Narrow it, or raise `timeout`."
        )

    async def add_file(
        self, source: Source, *, at_any_cost: bool = False, own: bool = True
    ) -> None:
        """Without `own`, a file that is not built gives only its imports."""
        state = self._state
        if built := await state.built.file(source):
            *self.file, self.imported = built
        elif at_any_cost or await may_open(state, source):
            imports = await state.environments.imports(source)
            self.file = [*(await self._elaborate(source) if own else ()), imports]
            self.imported = imports.modules
        else:
            self._not_searched(source.path, "its imports are not built. lean_compile builds them.")
        self._named = source.path

    async def add_unbuilt(self, paths: Sequence[Path], *, noting: bool = False) -> None:
        """Elaborates those that need no long build. With `noting`, a note counts the others."""
        state, skipped = self._state, 0
        deadline = anyio.current_time() + max(self._timeout or 0, _SEARCH_SECONDS)
        for path in paths:
            try:
                source = await cheap_to_elaborate(state, path)
                if source is None or len(self._unbuilt_imports) >= MAX_ELABORATED:
                    skipped += 1
                    continue
                with anyio.CancelScope(deadline=deadline) as scope:
                    imports = await state.environments.imports(source)
                    self._unbuilt_imports.append(imports)
                if scope.cancelled_caught or anyio.current_time() > deadline:
                    self._not_searched(path, "the search ran out of time.")
                else:
                    self.unbuilt += await self._elaborate(source)
            except LeanMcpError:
                self._not_searched(path, "lean_compile shows what is wrong.")
        if noting and (count := skipped + self._passed_over):
            self._note(f"Own files not built, so not searched: {count}. Run `lake build`.")

    async def built(self) -> list[LeanEnvironment]:
        """The built own modules, and then the toolchain with the dependencies."""
        if self._built is None:
            state = self._state
            own = await state.built.own()
            self._built = [*own, *await state.built.libraries()]
            if failed := state.built.failed:
                self._note(f"Not searched, since importing failed: {', '.join(failed[:8])}.")
            status = await state.builds.own()
            blocked = (status.built - status.importable).difference(*(e.modules for e in own))
            if names := ", ".join(sorted(blocked)[:8]):
                self._note(f"Not searched, since an import of theirs is not built: {names}.")
        return self._built

    async def everything(self) -> list[LeanEnvironment]:
        """The nearest first."""
        return [*self._near(), *await self.built(), *self._unbuilt_imports]

    async def describe(self, names: Sequence[str]) -> dict[str, Hit]:
        """Those of `names` that Lean confirms, in their order. The nearest one is taken."""
        found: dict[str, Hit] = {}

        async def ask(envs: Sequence[LeanEnvironment]) -> None:
            for env in envs:
                left = [name for name in names if name not in found]
                unseen = bool(self.file) and env not in self.file and not self._imports(env)
                for name, hit in (await env.describe(left)).items():
                    found[name] = replace(hit, needs_import=unseen)

        await ask(self._near())
        if not found.keys() >= set(names):
            await ask([*await self.built(), *self._unbuilt_imports])
        return {name: found[name] for name in names if name in found}

    async def worth_elaborating(self, hint: str, *, only_imported: bool = False) -> list[Path]:
        """The files that are not built and have half of `hint`'s words, the last edited first."""
        state = self._state
        status = await state.builds.own()
        unbuilt = [path for path in status.unbuilt if path != self._named]
        if only_imported:
            imported = {status.files.get(module) for module in self.imported or ()}
            unbuilt = [path for path in unbuilt if path in imported]
        eligible = in_use(state, status, unbuilt)
        self._passed_over = len(unbuilt) - len(eligible)
        if not (stems := [word[:4] for word in words(hint)]):
            return eligible
        return [
            path
            for path in eligible
            for source in [state.readable(path).lower()]
            if 2 * sum(stem in source for stem in stems) >= len(stems)
        ]

    def _near(self) -> list[LeanEnvironment]:
        """An edited import comes before the file's imports, which may hold its older build."""
        edited = [env for env in self.unbuilt if self._imports(env)]
        own = [env for env in self.file if env.index is not None]
        return list(dict.fromkeys([*own, *edited, *self.file, *self.unbuilt]))

    def _imports(self, env: LeanEnvironment) -> bool:
        """Whether these are the declarations of a file that the call's file imports."""
        if env.index is None or env.source.path is None:
            return False
        return module_of(self._state.project, env.source.path) in (self.imported or ())

    async def _elaborate(self, source: Source) -> list[LeanEnvironment]:
        """A file's own declarations. A proof that never ends delays only one search."""
        state, began = self._state, anyio.current_time()
        again = state.unfinished.pop(source.path, None) == source.text
        seconds = self._timeout or (_RETRY_SECONDS if again else _SEARCH_SECONDS)
        try:
            return [await state.environments.own(source, seconds)]
        except Stopped as stopped:
            state.unfinished[source.path] = source.text
            self._not_searched(source.path, f"Lean stopped {stopped.description}")
            return []
        finally:
            self._elaborating += anyio.current_time() - began

    def _not_searched(self, path: Path | None, why: str) -> None:
        self._note(f"{self._state.project.display(path or Path())} was not searched: {why}")

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
