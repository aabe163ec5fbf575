"""What a name means, where it is declared and where it is used: from the build, where that is true.

A worker may hold the older build of a module that was edited. So the place and the docstring of one
of the project's declarations always come from its own module: its present build, or else its text.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from lean_mcp.engine.operations.naming import FindUses, LookUp, LookUpBuilt, Symbol
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import name_parts
from lean_mcp.search.lean_environments import LeanEnvironment
from lean_mcp.search.modules import canonical, module_of
from lean_mcp.search.ripgrep import find_ripgrep
from lean_mcp.search.search_state import SearchState
from lean_mcp.search.text_search import files_with
from lean_mcp.search.unbuilt_files import (
    MAX_ELABORATED,
    cheap_to_elaborate,
    declaring,
    in_use,
    may_open,
)
from lean_mcp.search.usages import built_usages

_MAX_ELABORATED_FOR_USES = 20


@dataclass(frozen=True)
class Found:
    symbol: Symbol
    file: Path | None
    """The file that declares it."""
    context: Source | None = None
    """The file in which it was sought."""


class SymbolFinder:
    """For one call."""

    def __init__(self, state: SearchState, timeout: float | None) -> None:
        self._state = state
        self._project = state.project
        self._timeout = timeout

    async def in_file(self, source: Source, request: LookUp) -> list[Found]:
        found = await self._in_build(source, request)
        return await self._elaborating(source, request, self._timeout) if found is None else found

    async def in_recent_file(self, source: Source, request: LookUp, seconds: float) -> list[Found]:
        """As `in_file`, for a file that the call does not name, and so must not wait long for."""
        if (found := await self._in_build(source, request)) is not None:
            return found
        status = await self._state.builds.own()
        own = [source.path] if source.path and self._project.owns(source.path) else []
        cheap = in_use(self._state, status, own) and await may_open(self._state, source)
        return await self._elaborating(source, request, seconds) if cheap else []

    async def anywhere(self, library: Source, request: LookUp) -> list[Found]:
        """By its full name. `library` is a header for which a worker is likely to be warm."""
        state = self._state
        if found := await self._elaborating(library, request, self._timeout):
            return found
        if found := await self._imported(await state.built.own(), request):
            return found
        for source in await self._unbuilt_with(request.name or ""):
            with suppress(LeanMcpError):
                if found := await self._elaborating(source, request, self._timeout):
                    return found
        if found := await self._imported(await state.built.libraries(), request):
            return found
        # Last, since Lake may have to build their imports. If that fails, the caller hears why.
        for source in await declaring(state, "".join(name_parts(request.name or "")[-1:])):
            if found := await self._elaborating(source, request, self._timeout):
                return found
        return []

    async def uses(self, found: Found) -> dict[Path, list[int]]:
        """The lines that use a constant. A file with none holds its name, but was not checked."""
        state, project = self._state, self._project
        name, context = found.symbol.name or "", found.context
        home = found.symbol.module or (module_of(project, found.file) if found.file else None)
        status = await state.builds.own()
        uses: dict[Path, list[int]] = {}
        done = context.path if context and not await state.built.file(context) else None
        if context and done and (lines := await self._uses_in(context, name)):
            uses[done] = lines
        if home is None:
            return uses
        ripgrep = await find_ripgrep(project.settings.cache_dir, state.progress)
        unbuilt = set(status.unbuilt) - {done}
        holders = await files_with(ripgrep, name_parts(name)[-1], [project.root] if unbuilt else [])
        uses |= {path: [] for path in holders if path in unbuilt}
        unchecked = in_use(state, status, (path for path in holders if path in unbuilt))
        for path in unchecked[:_MAX_ELABORATED_FOR_USES]:
            with suppress(LeanMcpError):
                if source := await cheap_to_elaborate(state, path):
                    lines = await self._uses_in(source, name)
                    # Files that do not import each other may each declare the name.
                    if lines and await self._home(source, name) == canonical(home):
                        uses[path] = lines
                    else:
                        del uses[path]
        # No library uses the project's declarations, and the toolchain uses only its own.
        folders = project.lean_path if project.layout.in_toolchain(home) else project.lean_path[:-1]
        folders = project.own_lib_dirs if canonical(home) in status.files else folders
        for module, lines in (await built_usages(ripgrep, home, name, folders)).items():
            file = status.files.get(module) or project.source_of(module)
            if file and file not in unbuilt and file != done:
                current = module in status.built or state.builds.library_is_built(module)
                uses[file] = lines if current else []
        return uses

    async def _in_build(self, source: Source, request: LookUp) -> list[Found] | None:
        """None if only the elaborated text can tell. Axioms depend on the present imports."""
        if request.name is None or request.show == "axioms" or " renaming " in source.text:
            return None
        if (built := await self._state.built.file(source)) is None:
            return None
        _, env, seen = built
        symbols = (await env.call(LookUpBuilt(request.name, env.opens or ()))).found
        found = [item for symbol in symbols if (item := await self._current(env, symbol, source))]
        if not found:  # An edited import may declare it now.
            found = await self._in_edited_imports(seen, env, request.name, source)
        if request.line is None or not found:
            return found
        [first, *others] = found
        later = first.file == source.path and (first.symbol.lines or [0])[0] > request.line
        return None if others or later else found

    async def _in_edited_imports(
        self, seen: frozenset[str], env: LeanEnvironment, name: str, context: Source
    ) -> list[Found]:
        opened = {part for word in env.opens or () for part in name_parts(word)}
        found = []
        for source in await self._unbuilt_with(name, seen):
            with suppress(LeanMcpError):
                for symbol in await self._ask(source, LookUp(name)):
                    prefix = name_parts(symbol.name or "")[: -len(name_parts(name))]
                    if symbol.module is None and opened.issuperset(prefix):
                        found.append(Found(symbol, source.path, context))
        return found

    async def _imported(self, envs: list[LeanEnvironment], request: LookUp) -> list[Found]:
        for env in envs:
            symbols = (await env.call(LookUp(request.name))).found
            found = [item for symbol in symbols if (item := await self._current(env, symbol, None))]
            if found and request.show == "axioms":
                text = f"import {found[0].symbol.module or self._module(found[0].file)}\n"
                return await self._elaborating(Source(text, document=text), request, self._timeout)
            if found:
                return found
        return []

    async def _current(
        self, env: LeanEnvironment, symbol: Symbol, context: Source | None
    ) -> Found | None:
        """A symbol of the build as it is now. None if its module no longer declares it."""
        if symbol.module is None:
            return Found(symbol, None, context)
        file = self._project.source_of(symbol.module)
        if env.up_to_date(canonical(symbol.module)):
            return Found(symbol, file, context)
        fresh = await self._from_own_module(symbol)
        return Found(fresh, file, context) if fresh else None

    async def _elaborating(
        self, source: Source, request: LookUp, seconds: float | None
    ) -> list[Found]:
        found = []
        for symbol in (await self._state.engine.call(request, source, seconds)).found:
            file = self._project.source_of(symbol.module) if symbol.module else source.path
            if symbol.module and file and self._project.owns(file):
                fresh = Symbol(symbol.signature, None)
                with suppress(LeanMcpError):
                    fresh = await self._from_own_module(symbol) or fresh
                symbol = replace(symbol, lines=fresh.lines, doc=fresh.doc)
            found.append(Found(symbol, file, source))
        return found

    async def _from_own_module(self, symbol: Symbol) -> Symbol | None:
        state, module = self._state, canonical(symbol.module or "")
        status = await state.builds.own()
        request, symbols = LookUp(symbol.name), []
        envs = await state.built.own() if module in status.built else []
        if env := next((env for env in envs if module in env.modules), None):
            symbols = (await env.call(request)).found
        elif path := status.files.get(module):
            source = Source(normalise(state.read(path)), path, document=str(path))
            symbols = await self._ask(source, request)
        return next((item for item in symbols if item.name == symbol.name), None)

    async def _unbuilt_with(self, name: str, among: frozenset[str] | None = None) -> list[Source]:
        """The files that are not built, may declare the name, and are cheap to elaborate."""
        state, last = self._state, "".join(name_parts(name)[-1:])
        status = await state.builds.own()
        sources: list[Source] = []
        for path in in_use(state, status, status.unbuilt):
            wanted = among is None or self._module(path) in among
            if wanted and len(sources) < MAX_ELABORATED and last in state.readable(path):
                with suppress(LeanMcpError):
                    sources += filter(None, [await cheap_to_elaborate(state, path)])
        return sources

    async def _ask(self, source: Source, request: LookUp) -> list[Symbol]:
        return (await self._state.engine.call(request, source, self._timeout)).found

    async def _uses_in(self, source: Source, name: str) -> list[int]:
        request = FindUses(name, name_parts(name)[-1])
        return sorted(set((await self._state.engine.call(request, source, self._timeout)).lines))

    async def _home(self, source: Source, name: str) -> str | None:
        """The module that declares `name`, as `source` sees it."""
        for item in await self._ask(source, LookUp(name)):
            if item.name == name:
                return canonical(item.module) if item.module else self._module(source.path)
        return None

    def _module(self, path: Path | None) -> str | None:
        return module_of(self._project, path) if path else None
