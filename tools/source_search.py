"""The product's search, with one more library that is read from its sources and not built.

Choosing the kind of search and ranking are the product's own. Lean cannot confirm that library's
hits, print their signatures or match patterns against them, and its text is not searched.
"""

from collections.abc import Sequence
from pathlib import Path

from lean_mcp.api.workspace import Workspace
from lean_mcp.search.hits import Hit, Query
from lean_mcp.search.index.catalog import Catalog
from lean_mcp.search.index.compiled_modules import Library, digest
from lean_mcp.search.index.embedder import Embedder
from lean_mcp.search.index.indexer import Indexer
from lean_mcp.search.index.library_index import LibraryIndex
from lean_mcp.search.index.module_records import index_folder
from lean_mcp.search.local import LocalSearch
from lean_mcp.search.search_scope import SearchScope
from lean_mcp.search.search_state import SearchState
from tools.source_records import source_records


def _indexed(folder: Path, cache_dir: Path) -> tuple[Path, LibraryIndex]:
    """It is kept until the sources, or the code that indexes them, change."""
    root = Path(__file__).parents[1]
    code = ["words.py", "formulas.py", "index/descriptions.py", "index/index_arrays.py"]
    files = [root / "tools/source_records.py", *(root / "lean_mcp/search" / name for name in code)]
    stamps = [(str(path), path.stat().st_mtime) for path in sorted(folder.rglob("*.lean"))]
    name = digest(stamps, [file.read_bytes() for file in files])
    path = index_folder(cache_dir, "sources") / "shelves" / name
    return path, LibraryIndex.load(path) or LibraryIndex.build(source_records(folder), path)


async def open_search(ws: Workspace, sources: Path | None) -> tuple[LocalSearch, Catalog, Embedder]:
    """With every index and all vectors built."""
    backend = await ws.engine.backend()
    state = SearchState(ws.project, ws.engine, backend, ws.tasks, ws.read, ws.progress)
    added = dict([_indexed(sources.resolve(), ws.settings.cache_dir)] if sources else [])

    class WithSources(Indexer):
        def _whole(self) -> dict[Library, tuple[Path, LibraryIndex]]:
            return super()._whole() | {Library(path): (path, i) for path, i in added.items()}

    class Scope(SearchScope):
        async def describe(self, names: Sequence[str]) -> dict[str, Hit]:
            unbuilt = Catalog(list(added.values()))
            found = {e.name: Hit(e.name, module=e.module) for n in names for e in unbuilt.named(n)}
            found |= await super().describe([name for name in names if name not in found])
            return {name: found[name] for name in names if name in found}

    class Search(LocalSearch):
        def scope(self, query: Query) -> SearchScope:
            return Scope(state, query.timeout)

    state.indexer = WithSources(ws.project, backend, ws.tasks)
    state.embedder = Embedder(ws.settings, state.indexer, ws.tasks)
    await state.indexer.update()
    if ws.settings.embedding_model:
        await state.embedder.update()
    return Search(state), Catalog(state.indexer.indexes), state.embedder
