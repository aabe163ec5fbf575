"""Which files that are not built a search may elaborate, without starting a long build."""

import re
from collections.abc import Iterable
from pathlib import Path

from lean_mcp.engine.source import Source, normalise
from lean_mcp.search.build_status import BuildStatus
from lean_mcp.search.modules import canonical
from lean_mcp.search.search_state import SearchState

MAX_ELABORATED = 6
_DECLARES = "theorem|lemma|def|abbrev|instance|structure|class|inductive|opaque|axiom"


def in_use(state: SearchState, status: BuildStatus, paths: Iterable[Path]) -> list[Path]:
    """Those that were edited or lately opened. In a project that is mostly built, all of them.

    It leaves out those that Lake may be building again from the same text.
    """
    opened = _opened(state)
    if state.project.building:
        paths = (path for path in paths if path not in status.removed)
    return [
        path for path in paths if status.mostly_built or path in status.edited or path in opened
    ]


async def cheap_to_elaborate(state: SearchState, path: Path) -> Source | None:
    """Its text, if it was lately opened or Lake would first build only a few files in use."""
    source = source_at(state, path)
    if path in _opened(state):
        return source
    status = await state.builds.own()
    if (needed := await _to_build(state, status, source)) is None:
        return None
    files = [status.files[module] for module in needed - status.built]
    return source if len(in_use(state, status, files)) == len(needed) <= MAX_ELABORATED else None


async def declaring(state: SearchState, word: str) -> list[Source]:
    """The unbuilt files whose text seems to declare a name that ends in `word`.

    A call that could name one as its `path` may as well have it found.
    """
    head = re.compile(rf"\b(?:{_DECLARES})\s+(?:\S*\.)?{re.escape(word)}(?![\w'?!]|\.\w)")
    status = await state.builds.own()
    paths = [p for p in in_use(state, status, status.unbuilt) if head.search(state.readable(p))]
    sources = [source_at(state, path) for path in paths[:MAX_ELABORATED]]
    return [source for source in sources if await may_open(state, source)]


async def may_open(state: SearchState, source: Source) -> bool:
    """For the file that a call names: false if it imports what a large project never built."""
    status = await state.builds.own()
    if status.mostly_built or source.path in _opened(state):
        return True
    needed = await _to_build(state, status, source) or set()
    return all(status.files[module] in status.edited for module in needed - status.built)


async def _to_build(state: SearchState, status: BuildStatus, source: Source) -> set[str] | None:
    """The own modules that Lake would build for its imports. None if also a dependency's."""
    layout = state.project.layout
    needed: set[str] = set()
    pending = await direct_imports(state, source)
    while pending:
        module = pending.pop()
        if module not in status.files:
            if not layout.olean_of(module) and layout.source_of(module):
                return None
        elif module not in status.settled and module not in needed:
            needed.add(module)
            if module in status.built:
                pending += status.compiled[module].imports
            elif status.mostly_built or status.files[module] in status.edited:
                pending += await direct_imports(state, source_at(state, status.files[module]))
    return needed


async def direct_imports(state: SearchState, source: Source) -> list[str]:
    return [canonical(item.module) for item in (await state.engine.header(source.text)).imports]


def source_at(state: SearchState, path: Path) -> Source:
    return Source(normalise(state.read(path)), path, document=str(path))


def _opened(state: SearchState) -> set[Path | None]:
    return {opening.path for opening in state.engine.recent()}
