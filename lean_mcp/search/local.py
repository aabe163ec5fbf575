"""The kinds of search that stay on this machine, over one file's scope or the whole project.

Every hit was confirmed by Lean during the call. What could not be searched is named in a note.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from lean_mcp.engine.engine import Engine, Stopped
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.project.project import Project
from lean_mcp.project.toolchain import Progress
from lean_mcp.search.hits import Hit, Query, Results
from lean_mcp.search.modules import TOOLCHAIN, Survey, module_of, survey
from lean_mcp.search.names import Match, Tier, looks_like_name, words
from lean_mcp.search.ripgrep import find_ripgrep
from lean_mcp.search.scope import Scope, Scopes
from lean_mcp.search.text import Occurrence, files_with, occurrences

# Searching a file that is not built means elaborating it, and building its imports.
_MAX_LOOSE_SEARCHED = 6
_ELABORATION_SECONDS = 20
_RETRY_SECONDS = 1
_MAX_HEADERS = 4
_OWN_BONUS = 1.0
_DEPRECATION_COST = 3.0


@dataclass
class _Reach:
    """The scopes that one call searches, the nearest to the user first."""

    scopes: list[Scope] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, nearer: Scope) -> None:
        self.scopes.insert(0, nearer)


class LocalSearch:
    def __init__(
        self, project: Project, engine: Engine, read: Callable[[Path], str], progress: Progress
    ) -> None:
        self._project = project
        self._read = read
        self._progress = progress
        self._scopes = Scopes(project, engine, progress)
        self._survey: Survey | None = None
        self._unfinished: dict[Path | None, str] = {}
        self._groups: dict[tuple[str, ...], list[tuple[str, ...]]] = {}

    async def auto(self, query: Query) -> Results:
        """Names for a query that could be one, with text ahead of any that are only guesses."""
        if not looks_like_name(query.text):
            return await self.text(query)
        named, tier = await self._by_name(query)
        if tier <= Tier.WORDS:
            return named
        try:
            literal = await self.text(query)
        except LeanMcpError as error:
            return replace(named, notes=(*named.notes, f"Text was not searched: {error}"))
        seen = {hit.name for hit in literal.hits}
        guesses = [hit for hit in named.hits if hit.name not in seen]
        room = max(query.limit - len(guesses), (query.limit + 1) // 2)
        hits = (*literal.hits[:room], *guesses)[: query.limit]
        more = named.more or literal.more or len(hits) < len(literal.hits) + len(guesses)
        return Results(hits, more, named.notes)

    async def name(self, query: Query) -> Results:
        return (await self._by_name(query))[0]

    async def text(self, query: Query) -> Results:
        project = self._project
        ripgrep = await find_ripgrep(project.settings.cache_dir, self._progress)
        folders = list(dict.fromkeys([project.root, *project.source_dirs]))
        paths = await files_with(ripgrep, query.text, folders)
        if paths:
            paths = await self._importable_first(paths, query.timeout)
        if query.file and query.file.path:
            paths = list(dict.fromkeys([query.file.path, *paths]))
        found = list(islice(self._occurrences(paths, query.text), query.limit + 1))
        shown = found[: query.limit]
        around = await self._declarations_around(shown, query.timeout)
        hits = tuple(
            replace(hit, path=project.display(place.path), line=place.line, text=place.text)
            for place in shown
            for hit in [around.get(place) or Hit(module=module_of(project, place.path))]
        )
        return Results(hits, len(found) > len(shown))

    async def known(self, names: Sequence[str], timeout: float | None) -> dict[str, Hit]:
        """Those of `names` that the project's libraries and built modules declare."""
        known: dict[str, Hit] = {}
        for scope in (await self._project_reach([], timeout)).scopes:
            known |= await scope.describe([name for name in names if name not in known])
        return known

    async def declaring(self, name: str, timeout: float | None) -> Source | None:
        """A text in which this full name is declared or imported."""
        for scope in (await self._reach(Query(name, 1, None, timeout))).scopes:
            if await scope.describe([name]):
                return scope.source
        return None

    async def _by_name(self, query: Query) -> tuple[Results, Tier]:
        reach = await self._reach(query)
        wanted = query.limit + 1
        candidates: dict[str, tuple[Match, Scope]] = {}
        for scope in reach.scopes:
            bonus = _OWN_BONUS if scope is not reach.scopes[-1] else 0
            for match in scope.listing.index.search(query.text, wanted):
                candidates.setdefault(match.name, (match._replace(cost=match.cost - bonus), scope))
        best = sorted(candidates.values(), key=lambda candidate: candidate[0])[:wanted]
        if best and best[0][0].tier < Tier.PARTIAL:
            best = [candidate for candidate in best if candidate[0].tier < Tier.PARTIAL]
        # Generated lemmas (`Prod.mk.injEq`) are not listed, but their full name finds them.
        if query.text not in candidates:
            best += [(Match(Tier.EXACT, 0, query.text), s) for s in reach.scopes if not s.own]

        ranked: dict[str | None, tuple[Tier, float, Hit]] = {}
        for scope in reach.scopes:
            if matches := {match.name: match for match, owner in best if owner is scope}:
                for name, hit in (await scope.describe([*matches])).items():
                    cost = matches[name].cost + _DEPRECATION_COST * hit.deprecated
                    ranked.setdefault(hit.name, (matches[name].tier, cost, hit))
        order = sorted(ranked.values(), key=lambda entry: entry[:2])
        hits = tuple(hit for _, _, hit in order[: query.limit])
        results = Results(hits, len(order) > len(hits), tuple(reach.notes))
        return results, order[0][0] if order else Tier.PARTIAL

    async def _reach(self, query: Query) -> _Reach:
        if query.file:
            reach = _Reach([await self._scopes.imports(query.file, query.timeout)])
            await self._elaborate(reach, query.file, query.timeout)
            return reach
        surveyed = self._surveyed()
        loose = surveyed.loose
        if not surveyed.mostly_built:
            reach = await self._project_reach([], query.timeout)
            reach.notes.append(_not_searched(len(loose)))
            return reach
        relevant = [path for path in loose if self._mentions(path, query.text)]
        reach = await self._project_reach(relevant[:_MAX_LOOSE_SEARCHED], query.timeout)
        if left := relevant[_MAX_LOOSE_SEARCHED:]:
            reach.notes.append(_not_searched(len(left)))
        return reach

    async def _project_reach(self, loose: Sequence[Path], timeout: float | None) -> _Reach:
        """The toolchain with the dependencies, the built own modules, and the `loose` files."""
        surveyed = self._surveyed()
        reach = _Reach()
        await self._import(reach, (*TOOLCHAIN, *surveyed.libraries), None, timeout)
        if not reach.scopes:
            raise LeanMcpError(" ".join(reach.notes))
        libraries = reach.scopes[-1]
        await self._import(reach, surveyed.built, libraries, timeout)
        for path in loose:
            try:
                source = Source(normalise(self._read(path)), path, document=str(path))
                reach.add(await self._scopes.imports(source, timeout, beyond=libraries))
                await self._elaborate(reach, source, timeout)
            except (ImportsFailed, LeanMcpError):
                file = self._project.display(path)
                reach.notes.append(f"{file} was not searched: lean_compile shows what is wrong.")
        return reach

    async def _elaborate(self, reach: _Reach, source: Source, timeout: float | None) -> None:
        """Adds a file's own declarations. A proof that never ends delays only one search."""
        again = self._unfinished.pop(source.path, None) == source.text
        seconds = timeout or (_RETRY_SECONDS if again else _ELABORATION_SECONDS)
        try:
            reach.add(await self._scopes.own(source, seconds))
        except Stopped as stopped:
            self._unfinished[source.path] = source.text
            file = self._project.display(source.path or Path())
            reach.notes.append(f"{file} was not searched: Lean stopped {stopped.description}")

    async def _import(
        self, reach: _Reach, modules: tuple[str, ...], beyond: Scope | None, timeout: float | None
    ) -> None:
        """Adds scopes for `modules`, in halves if Lean cannot import them all together."""
        pending = list(self._groups.get(modules, [modules] if modules else []))
        groups: list[tuple[str, ...]] = []
        failed: list[str] = []
        while pending and len(groups) < _MAX_HEADERS:
            group = pending.pop(0)
            try:
                header = "".join(f"import {module}\n" for module in group)
                source = Source(header, document=header)
                reach.add(await self._scopes.imports(source, timeout, beyond=beyond))
                groups.append(group)
            except ImportsFailed:
                if half := len(group) // 2:
                    pending[:0] = [group[:half], group[half:]]
                else:
                    failed += group
        if left := failed + [module for group in pending for module in group]:
            reach.notes.append(f"Not searched, since importing failed: {', '.join(left[:8])}.")
        if len(groups) > 1:
            self._groups[modules] = groups + pending + [(module,) for module in failed]

    async def _importable_first(self, paths: list[Path], timeout: float | None) -> list[Path]:
        """A dependency's tests and unbuilt modules go last, and otherwise the order stays."""
        scopes = (await self._project_reach([], timeout)).scopes

        def later(path: Path) -> bool:
            module = module_of(self._project, path)
            imported = any(module in scope.listing.modules for scope in scopes)
            return not imported and not self._project.owns(path)

        return sorted(paths, key=later)

    async def _declarations_around(
        self, places: Sequence[Occurrence], timeout: float | None
    ) -> dict[Occurrence, Hit | None]:
        if not places:
            return {}
        surveyed = self._surveyed()
        paths = list(dict.fromkeys(place.path for place in places))
        elaborated = [path for path in paths if surveyed.mostly_built and path in surveyed.loose]
        reach = await self._project_reach(elaborated[:_MAX_LOOSE_SEARCHED], timeout)
        modules = {path: module_of(self._project, path) or "" for path in paths}
        around: dict[Occurrence, Hit | None] = {}
        for scope in reach.scopes:
            here = [
                place
                for place in places
                if place not in around
                and (
                    place.path == scope.source.path
                    if scope.own
                    else modules[place.path] in scope.listing.modules
                )
            ]
            if here:
                hits = await scope.around([(modules[place.path], place.line) for place in here])
                around.update(zip(here, hits, strict=True))
        return around

    def _surveyed(self) -> Survey:
        if self._survey is None or time.monotonic() >= self._survey.keep_until:
            self._survey = survey(self._project)
        return self._survey

    def _occurrences(self, paths: Sequence[Path], wanted: str) -> Iterator[Occurrence]:
        for path in paths:
            yield from occurrences(path, self._readable(path), wanted)

    def _mentions(self, path: Path, query: str) -> bool:
        """Whether the file has half of the query's words, and so is worth elaborating."""
        source = self._readable(path).lower()
        stems = [word[:4] for word in words(query)]
        return 2 * sum(stem in source for stem in stems) >= len(stems)

    def _readable(self, path: Path) -> str:
        """A file that is too large or not UTF-8 has no declarations, and must not end a search."""
        try:
            return self._read(path)
        except LeanMcpError:
            return ""


def _not_searched(count: int) -> str:
    return f"Own files not built, so not searched: {count}. Give `path`, or run `lake build`."
