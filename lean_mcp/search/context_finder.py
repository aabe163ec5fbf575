"""What a declaration needs and the lemmas about that, each from a process that knows it as it is.

The build speaks for a module that was built from its present text on its present imports. For any
other, a worker elaborates the text.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lean_mcp.engine.operations.relating import (
    ConstantDetails,
    FindLemmas,
    FindNeeds,
    NeededConstant,
    Needs,
    ReadDetails,
    RelatedLemma,
)
from lean_mcp.engine.operations.request import R, Request
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import name_parts
from lean_mcp.search.build_status import BuildStatus
from lean_mcp.search.lean_environments import LeanEnvironment
from lean_mcp.search.modules import canonical, module_of
from lean_mcp.search.rank.related import is_subject, rank_related
from lean_mcp.search.search_state import SearchState
from lean_mcp.search.unbuilt_files import (
    MAX_ELABORATED,
    cheap_to_elaborate,
    direct_imports,
    in_use,
    source_at,
)

_OTHER_FILE_SECONDS = 10

_Reader = LeanEnvironment | Source
"""A process that has imported the build, or a text for a worker."""


@dataclass(frozen=True)
class FoundDefinition:
    term: NeededConstant
    file: Path
    details: ConstantDetails
    lines: tuple[int, int, int]


@dataclass(frozen=True)
class FoundLemma:
    details: ConstantDetails
    file: Path
    needs_import: str | None
    later: bool


@dataclass(frozen=True)
class FoundContext:
    needs: Needs
    details: ConstantDetails
    definitions: list[FoundDefinition]
    lemmas: list[FoundLemma]
    more_lemmas: int
    not_searched: list[Path]


class ContextFinder:
    """For one call, about a declaration in `source`."""

    def __init__(
        self, state: SearchState, status: BuildStatus, source: Source, timeout: float | None
    ) -> None:
        assert source.path is not None
        self._state = state
        self._status = status
        self._source = source
        self._timeout = timeout
        self._path = source.path
        self._home = module_of(state.project, source.path)
        self._project = list(status.files)
        self._envs: list[LeanEnvironment] = []
        self._above: dict[str, bool] = {}
        self._not_searched: list[Path] = []

    async def find(self, name: str | None, line: int | None, most: int) -> FoundContext | None:
        """For the constant `name`, or else the declaration around `line`, with `most` lemmas."""
        self._envs = await self._state.built.own()
        main = await self._main_reader()
        needs = await self._ask(main, FindNeeds(_is_built(main), self._project, name, line))
        if needs is None:
            return None
        self._home = canonical(needs.module)
        imported = set(map(canonical, needs.imported))
        # An importer may hold the older build of an edited module.
        readers = {m: main if m in self._status.built else self._text_of(m) for m in imported}
        readers[self._home] = main
        [own] = await self._ask(main, _details(main, [needs.name], [needs.name], needs))
        if own is None:
            return None
        terms = sorted(needs.terms, key=lambda term: not is_subject(term))
        found = await self._lemmas(readers, terms)
        found += await self._lemmas_elsewhere(readers, terms, needs)
        # Modules that do not import each other may each have a name. The nearest is meant.
        found = list({lemma.name: lemma for lemma in reversed(found)}.values())
        start = own.lines[0] if own.lines else 0
        later = {x.name for x in found if await self._is_later(x, start)} | {needs.name}
        usable = [x for x in found if not (needs.theorem and x.name in later)]
        if not needs.theorem:  # The lemmas just before a definition are not there for its sake.
            usable, start = [x for x in usable if any(is_subject(terms[i]) for i in x.mentions)], 0
        ranked = rank_related(own.name, start, terms, usable)
        best = ranked[:most]
        details = await self._describe(
            ((readers[canonical(x.module)], x.name) for x in best), needs
        )
        lemmas = [
            FoundLemma(
                details[x.name],
                self._file(module),
                None if module in (*imported, self._home) or x.name in later else module,
                x.name in later,
            )
            for x in best
            if x.name in details and not details[x.name].deprecated
            for module in [canonical(x.module)]
        ]
        definitions = await self._definitions(readers, needs)
        more = len(ranked) - len(best)
        return FoundContext(needs, own, definitions, lemmas, more, self._not_searched)

    async def _main_reader(self) -> _Reader:
        # In a `mutual` block, a theorem that stands earlier can rest on a later one.
        current = self._home in self._status.current and "mutual" not in self._source.text
        if current and (built := await self._state.built.file(self._source)):
            _, env, seen = built
            if all(env.up_to_date(module) for module in seen if module in self._status.files):
                return env
        return self._source

    async def _lemmas(
        self,
        readers: dict[str, _Reader],
        terms: Sequence[NeededConstant],
        seconds: float | None = None,
    ) -> list[RelatedLemma]:
        modules: dict[_Reader, list[str]] = defaultdict(list)
        for module, reader in readers.items():
            modules[reader].append(module)
        named = [(term.name, term.module) for term in terms]
        subjects, home = sum(map(is_subject, terms)), self._home or ""
        found = []
        for reader, held in modules.items():
            request = FindLemmas(_is_built(reader), self._project, held, home, named, subjects)
            found += await self._ask(reader, request, seconds)
        return found

    async def _lemmas_elsewhere(
        self, readers: dict[str, _Reader], terms: Sequence[NeededConstant], needs: Needs
    ) -> list[RelatedLemma]:
        """In the modules that are not imported. It adds those that it reads to `readers`."""
        state, status = self._state, self._status
        wanted = {name_parts(term.name)[-1] for term in terms if is_subject(term)}
        built: dict[str, _Reader] = {}
        unbuilt: dict[Path, str] = {}
        # A large project that was never built is not even read.
        unread = set(status.unbuilt).difference(in_use(state, status, status.unbuilt))
        for module, path in status.files.items():
            env = self._build_of(module) if module in status.current else None
            if module in readers:
                continue
            if path in unread:
                self._not_searched.append(path)
            elif env or _may_have_lemmas(state.readable(path), wanted):
                if needs.theorem and await self._imports_home(module):
                    continue
                if env:
                    built[module] = env
                else:
                    unbuilt[path] = module
        found = await self._lemmas(built, terms)
        readers |= built
        eligible = [p for p, m in unbuilt.items() if m in status.settled or m not in status.built]
        for path in eligible[:MAX_ELABORATED]:
            with suppress(LeanMcpError):
                source = await cheap_to_elaborate(state, path)
                if source and state.unfinished.get(path) != source.text:
                    try:
                        found += await self._lemmas(
                            {unbuilt[path]: source}, terms, _OTHER_FILE_SECONDS
                        )
                        readers[unbuilt.pop(path)] = source
                    except Stopped:  # A proof that never ends delays only one call.
                        state.unfinished[path] = source.text
        self._not_searched[:0] = unbuilt
        return found

    async def _is_later(self, lemma: RelatedLemma, start: int) -> bool:
        if (module := canonical(lemma.module)) == self._home:
            return lemma.line is None or lemma.line >= start
        return await self._imports_home(module)

    async def _imports_home(self, module: str) -> bool:
        """Whether importing it would make a cycle."""
        seen, pending = {module}, [module]
        while pending:
            name = pending.pop()
            if name == self._home or self._above.get(name):
                self._above[module] = True
                return True
            if name in self._status.files and name not in self._above:
                pending += (new := set(await self._imports_of(name)) - seen)
                seen |= new
        self._above |= dict.fromkeys(seen, False)
        return False

    async def _imports_of(self, module: str) -> Sequence[str]:
        if module in self._status.built:
            return self._status.compiled[module].imports
        with suppress(LeanMcpError):
            return await direct_imports(self._state, self._text_of(module))
        return ()

    async def _definitions(
        self, readers: dict[str, _Reader], needs: Needs
    ) -> list[FoundDefinition]:
        terms = [
            (term, canonical(term.module))
            for term in needs.terms
            if term.defined and term.role in ("own", "bundle")
        ]
        # A `module` file can need a definition through an import that it does not see.
        seers = {m: readers.get(m) or self._build_of(m) or self._text_of(m) for _, m in terms}
        details = await self._describe(((seers[m], t.name) for t, m in terms), needs, sign=False)
        # A worker's copy of a built import may have other lines.
        elsewhere = [
            (self._build_of(module) or self._text_of(module), term.name)
            for term, module in terms
            if module != self._home and seers[module] is self._source
        ]
        places = details | await self._describe(elsewhere, needs, sign=False)
        return [
            FoundDefinition(term, self._file(module), details[term.name], lines)
            for term, module in terms
            if term.name in details and (lines := places[term.name].lines)
        ]

    async def _describe(
        self, wanted: Iterable[tuple[_Reader, str]], needs: Needs, *, sign: bool = True
    ) -> dict[str, ConstantDetails]:
        names: dict[_Reader, list[str]] = defaultdict(list)
        for reader, name in wanted:
            names[reader].append(name)
        found: dict[str, ConstantDetails] = {}
        for reader, listed in names.items():
            reply = await self._ask(reader, _details(reader, listed, listed if sign else [], needs))
            found |= {name: item for name, item in zip(listed, reply, strict=True) if item}
        return found

    async def _ask(self, reader: _Reader, request: Request[R], seconds: float | None = None) -> R:
        if isinstance(reader, Source):
            return await self._state.engine.call(request, reader, self._timeout or seconds)
        return await reader.call(request)

    def _build_of(self, module: str) -> LeanEnvironment | None:
        return next((env for env in self._envs if module in env.modules), None)

    def _file(self, module: str) -> Path:
        return self._path if module == self._home else self._status.files[module]

    def _text_of(self, module: str) -> Source:
        return source_at(self._state, self._file(module))


def _may_have_lemmas(text: str, names: Iterable[str]) -> bool:
    return ("theorem" in text or "lemma" in text) and any(name in text for name in names)


def _is_built(reader: _Reader) -> bool:
    return isinstance(reader, LeanEnvironment)


def _details(reader: _Reader, names: list[str], signed: list[str], needs: Needs) -> ReadDetails:
    return ReadDetails(_is_built(reader), names, signed, needs.name)
