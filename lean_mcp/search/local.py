"""The kinds of search that stay on this machine, and how `auto` chooses among them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Literal

import anyio

from lean_mcp.engine.results import Unsupported
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.search.advice import Advisor, likely_meant
from lean_mcp.search.context_finder import ContextFinder
from lean_mcp.search.hits import Hit, Query, Results
from lean_mcp.search.index.catalog import Catalog
from lean_mcp.search.lean_environments import LeanEnvironment
from lean_mcp.search.modules import module_of
from lean_mcp.search.patterns import BadPattern, find_by_type, flipped
from lean_mcp.search.rank.features import content
from lean_mcp.search.rank.meaning import explanation, rank_meanings
from lean_mcp.search.rank.names import Tier, looks_like_name, rank_names
from lean_mcp.search.ripgrep import find_ripgrep
from lean_mcp.search.search_scope import SearchScope
from lean_mcp.search.search_state import SearchState
from lean_mcp.search.symbols import SymbolFinder
from lean_mcp.search.text_search import Occurrence, files_with, occurrences
from lean_mcp.search.words import words

_PATTERN = re.compile(r'(?<!\w)_(?!\w)|(?<!\w)\?\w|⊢|\|-|^"|^#find |^[\w.]+(, *[\w."]+)+$')
# Lean's `<$>`, and its `\` for a difference of sets, are no LaTeX.
_LATEX = re.compile(r"(?<!<)\$|\\[A-Za-z|{]")
_PROSE = re.compile(r"\b[A-Za-z]{3,} [A-Za-z]{2,}\b|^\w+[-\u2013][^\W\d]{4,}$")
_JOINED = re.compile(r"\w[_.]\w")
_CODE = re.compile(rf"{_JOINED.pattern}|[a-z][A-Z]")
_LONG_WORD = re.compile(r"[a-z]{8,}")
_TYPESET = re.compile(r"(?<!\w)`[^`]+`|(?<!<)\$[^$\s][^$]*\$|\\[A-Za-z]{2}")
_SOURCE = re.compile(r"^(?:theorem|lemma|def|instance|class|structure|open|import|--) |:=|@\[")
# The index may know a few names that Lean does not confirm, such as those of a stale build.
_SPARE = 5
_EXPLAINED = 3
_BESIDE_NAMES = 2


class LocalSearch:
    def __init__(self, state: SearchState) -> None:
        self._project = state.project
        self._state = state
        self.advisor = Advisor(self._state)

    async def prepare(self) -> None:
        await self._state.names.catalog(None)
        self._state.indexer.refresh()

    async def catalog_at_hand(self, source: Source) -> Catalog:
        """What is indexed now, for a text's imports. It waits for no index, and may be outdated."""
        indexer = self._state.indexer
        indexer.refresh()
        imports = await self._state.environments.imports(source)
        return Catalog(indexer.indexes, (), imports.modules)

    def scope(self, query: Query) -> SearchScope:
        return SearchScope(self._state, query.timeout)

    def finder(self, timeout: float | None) -> SymbolFinder:
        return SymbolFinder(self._state, timeout)

    async def context_finder(self, source: Source, timeout: float | None) -> ContextFinder:
        return ContextFinder(self._state, await self._state.builds.own(), source, timeout)

    async def search(
        self, kind: Literal["auto", "name", "type", "meaning", "text"], query: Query
    ) -> Results:
        if kind == "text":
            return await self._text(query)
        scope = self.scope(query)
        if re.fullmatch(r"`[^`]+`", query.text) and _is_exact(inner := query.text[1:-1].strip()):
            query = replace(query, text=inner)
        if kind == "auto" and _TYPESET.search(query.text) and not _SOURCE.search(query.text):
            kind = "meaning"
        patterned = kind == "type" or (kind == "auto" and bool(_PATTERN.search(query.text)))
        # A statement can match a pattern, or mean a sentence, without having any of its words.
        by_words = kind == "name" or (kind == "auto" and not patterned and " " not in query.text)
        catalog = await scope.open(query, query.text if by_words else "")
        match kind:
            case "name":
                return (await self._name(scope, catalog, query))[0]
            case "type":
                return await self._type(scope, catalog, query)
            case "meaning":
                return await self._meaning(scope, catalog, query)
        if looks_like_name(query.text) and not patterned:
            return await self._auto_words(scope, catalog, query)
        return await self._auto_formula(scope, catalog, query, patterned)

    async def known(self, names: Sequence[str], timeout: float | None) -> dict[str, Hit]:
        """Those of `names` that the project's libraries and built modules declare."""
        return await SearchScope(self._state, timeout).describe(names)

    async def near(self, query: Query) -> Results:
        """What an unknown name may stand for."""
        scope = self.scope(query)
        names = [
            match.name for match in likely_meant(await scope.open(query, query.text), query.text)
        ]
        return await _with_replacements(scope, names, query.limit)

    async def _auto_words(self, scope: SearchScope, catalog: Catalog, query: Query) -> Results:
        named, tier = await self._name(scope, catalog, query)
        if " " not in query.text:
            if tier > Tier.WORDS:
                return _fused(query, scope, named, await self._text_if_possible(scope, query))
            # Instances called `bicategory` would hide the class.
            terms = [query.text.title()] if _LONG_WORD.fullmatch(query.text) else []
            return _fused(query, scope, named, await _named(scope, catalog, terms))
        plain = not _CODE.search(query.text)
        if tier <= Tier.WORDS and not plain:
            return named
        few = replace(query, limit=_BESIDE_NAMES) if tier <= Tier.WORDS else query
        meant = await self._meaning(scope, catalog, few)
        if tier > Tier.CLOSE:
            # A short name, such as `of_le`, is in too many namespaces.
            cited = [w for w in query.text.split() if _JOINED.search(w) and len(words(w)) > 2]
            return _fused(query, scope, await _named(scope, catalog, cited[:3]), meant)
        # Many lemmas have the words `solvable group`, and the definition has only one of them.
        extra = {word for hit in named.hits[:1] for word in words(hit.name or "")}
        no_typo = tier == Tier.WORDS or all(map(catalog.count, content(query.text)))
        if plain and tier >= Tier.WORDS and no_typo and extra.difference(words(query.text)):
            return _fused(query, scope, meant, named)
        return _fused(query, scope, named, meant)

    async def _auto_formula(
        self, scope: SearchScope, catalog: Catalog, query: Query, patterned: bool
    ) -> Results:
        """The first of these that finds anything: a pattern, source text, a meaning."""
        latex = bool(_LATEX.search(query.text))
        prose = latex or bool(_PROSE.search(query.text))
        refusal = None
        if not prose or (patterned and not latex):
            try:
                typed = await self._either_way(scope, catalog, query, query.text)
                if typed.hits or patterned:
                    return typed
            except Unsupported as lack:
                if patterned:
                    scope.notes.append(str(lack))
            except BadPattern as bad:
                refusal = bad
                # A formula with variables of its own is a pattern, once they are holes.
                if bad.corrected and _without_holes(bad.corrected) == _without_holes(query.text):
                    typed = await self._either_way(scope, catalog, query, bad.corrected)
                    if typed.hits:
                        return typed
        # Reading a library's sources for a sentence is slow, and would only find a docstring.
        sentence = prose and not _SOURCE.search(query.text)
        where = replace(query, folder=self._project.root) if sentence else query
        if (literal := await self._text_if_possible(scope, where)).hits:
            return _fused(query, scope, literal)
        if refusal and patterned and not prose:
            raise refusal
        if " " not in query.text and not prose:
            return _fused(query, scope)
        return await self._meaning(scope, catalog, query)

    async def _either_way(
        self, scope: SearchScope, catalog: Catalog, query: Query, pattern: str
    ) -> Results:
        """By a pattern or, if an equation has no hits, by its mirror image."""
        typed = await self._type(scope, catalog, replace(query, text=pattern))
        if not typed.hits and (mirrored := flipped(pattern)):
            with suppress(BadPattern):
                typed = await self._type(scope, catalog, replace(query, text=mirrored))
                pattern = mirrored
        if typed.hits and pattern != query.text:
            return replace(typed, notes=(*typed.notes, f"Read as: {pattern}"))
        return typed

    async def _name(
        self, scope: SearchScope, catalog: Catalog, query: Query
    ) -> tuple[Results, Tier]:
        matches = rank_names(catalog, query.text, query.limit + _SPARE)
        names = [match.name for match in matches]
        tier = matches[0].tier if matches else Tier.PARTIAL
        # Generated lemmas (`Prod.mk.injEq`) are not listed, but their full name finds them.
        if tier > Tier.SUFFIX and " " not in query.text and await scope.describe([query.text]):
            names, tier = [query.text, *names], Tier.EXACT
        entries = (entry for name in names[:_EXPLAINED] for entry in catalog.named(name))
        sentences = {entry.name: explanation(entry, query.text) for entry in entries}
        return _explained(await _with_replacements(scope, names, query.limit), sentences), tier

    async def _type(self, scope: SearchScope, catalog: Catalog, query: Query) -> Results:
        names = await find_by_type(scope, catalog, query.text, query.limit + 1)
        return await _confirmed(scope, names, query.limit)

    async def _meaning(self, scope: SearchScope, catalog: Catalog, query: Query) -> Results:
        embedder = self._state.embedder
        await embedder.refresh()
        scope.notes += embedder.notes
        ranked = rank_meanings(catalog, query.text, embedder, query.limit + _SPARE)
        return _explained(await _confirmed(scope, list(ranked), query.limit), ranked)

    async def _text_if_possible(self, scope: SearchScope, query: Query) -> Results:
        try:
            results = await self._text(query)
        except LeanMcpError as error:
            scope.notes.append(f"Text was not searched: {error}")
            return Results(())
        scope.notes += (note for note in results.notes if note not in scope.notes)
        return results

    async def _text(self, query: Query) -> Results:
        project, scope = self._project, self.scope(query)
        found = await self._places(scope, query)
        shown = found[: query.limit]
        if query.file and shown:
            with suppress(ImportsFailed):
                await scope.add_file(query.file, own=shown[0].path == query.file.path)
        around = await self._declarations_around(scope, shown)
        hits = []
        files = {p: (module_of(project, p), project.display(p)) for p in {x.path for x in shown}}
        for place in shown:
            module, path = files[place.path]
            hit = around.get(place) or Hit(module=module)
            elsewhere = query.file and place.path != query.file.path
            if elsewhere and scope.imported is not None and hit.name:
                hit = replace(hit, needs_import=module not in scope.imported)
            hits.append(replace(hit, path=path, line=place.line, text=place.text))
        notes = tuple(note for note in scope.notes if note.startswith("Partial"))
        return Results(tuple(hits), len(found) > len(shown), notes)

    async def _places(self, scope: SearchScope, query: Query) -> list[Occurrence]:
        """One more than the limit, if there are. The libraries are read only if need be."""
        project = self._project
        ripgrep = await find_ripgrep(project.settings.cache_dir, self._state.progress)
        own = [project.root, *filter(project.owns, project.source_dirs)]
        libraries = [folder for folder in project.source_dirs if folder not in own]
        read = [query.file.path] if query.file and query.file.path else []
        found = list(islice(self._occurrences(read, query.text), query.limit + 1))
        for folders in [[query.folder]] if query.folder else [own, libraries]:
            if (room := query.limit + 1 - len(found)) <= 0:
                break
            with anyio.move_on_after(scope.seconds_left()) as searching:
                paths = await files_with(ripgrep, query.text, list(dict.fromkeys(folders)))
            if searching.cancelled_caught:
                scope.ran_out_of_time()
                break
            if folders is libraries and paths:
                ordered = self._importable_first(await scope.built(), paths)
            else:
                ordered = (path for path in paths if query.folder or project.owns(path))
            unread = (path for path in ordered if path not in read)
            found += islice(self._occurrences(unread, query.text), room)
        return found

    def _importable_first(
        self, envs: Sequence[LeanEnvironment], paths: list[Path]
    ) -> Iterator[Path]:
        """A dependency's tests and unbuilt modules go last, and otherwise the order stays."""
        later = []
        for path in paths:
            module = module_of(self._project, path)
            if any(module in env.modules for env in envs):
                yield path
            else:
                later.append(path)
        yield from later

    async def _declarations_around(
        self, scope: SearchScope, places: Sequence[Occurrence]
    ) -> dict[Occurrence, Hit | None]:
        """From a build of the present text or from the text itself, and never from an importer."""
        if not places:
            return {}
        modules = {place.path: module_of(self._project, place.path) or "" for place in places}
        await scope.add_unbuilt([p for p in await scope.worth_elaborating("") if p in modules])
        elaborated = [e for e in (*scope.file, *scope.unbuilt) if e.index and e.opens is None]
        around: dict[Occurrence, Hit | None] = {}
        for env in [*elaborated, *await scope.built()]:
            here = [
                place
                for place in places
                if place not in around
                and (modules[place.path] in env.modules or place.path == env.source.path)
            ]
            if here:
                hits = await env.around([(modules[place.path], place.line) for place in here])
                around.update(zip(here, hits, strict=True))
        return around

    def _occurrences(self, paths: Iterable[Path], wanted: str) -> Iterator[Occurrence]:
        for path in paths:
            yield from occurrences(path, self._state.readable(path), wanted)


def _is_exact(text: str) -> bool:
    """Whether it is one name or a pattern, which backticks around it do not change."""
    return (looks_like_name(text) and " " not in text) or bool(
        re.search(r"(?<!\S)(?:_(?!\w)|\?\w)", text)
    )


async def _named(scope: SearchScope, catalog: Catalog, names: Sequence[str]) -> Results:
    """For each name, the likeliest declaration that has it in some namespace."""
    matches = (match for name in names for match in rank_names(catalog, name, 1))
    found = [match.name for match in matches if match.tier <= Tier.SUFFIX]
    return await _confirmed(scope, found, len(found))


def _without_holes(pattern: str) -> str:
    return pattern.replace("?", "")


async def _confirmed(scope: SearchScope, names: Sequence[str], limit: int) -> Results:
    """The first `limit` names that Lean knows. Printing a signature is the costly part."""
    left = list(dict.fromkeys(names))
    hits: list[Hit] = []
    while left and (room := limit - len(hits)):
        hits += (await scope.describe(left[:room])).values()
        del left[:room]
    return Results(tuple(hits), bool(left), tuple(scope.notes))


async def _with_replacements(scope: SearchScope, names: Sequence[str], limit: int) -> Results:
    """As `_confirmed`, and a deprecated name is followed by its replacement."""
    results = await _confirmed(scope, names, limit)
    newer = await scope.describe([hit.replacement for hit in results.hits if hit.replacement])
    pairs = chain.from_iterable((hit, newer.get(hit.replacement or "")) for hit in results.hits)
    hits = _unique(hit for hit in pairs if hit)
    return Results(hits[:limit], results.more or len(hits) > limit, tuple(scope.notes))


def _explained(results: Results, sentences: Mapping[str, str | None]) -> Results:
    hits = tuple(replace(hit, text=sentences.get(hit.name or "")) for hit in results.hits)
    return replace(results, hits=hits)


def _unique(hits: Iterator[Hit]) -> tuple[Hit, ...]:
    unique: dict[object, Hit] = {}
    for hit in hits:
        unique.setdefault(hit.name or (hit.path, hit.line), hit)
    return tuple(unique.values())


def _fused(query: Query, scope: SearchScope, *rankings: Results) -> Results:
    """Takes a hit from each ranking in turn."""
    turns = chain.from_iterable(zip_longest(*(ranking.hits for ranking in rankings)))
    hits = _unique(hit for hit in turns if hit)
    more = len(hits) > query.limit or any(ranking.more for ranking in rankings)
    return Results(hits[: query.limit], more, tuple(scope.notes))
