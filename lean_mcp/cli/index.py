"""`lean-mcp index`: builds the search index and its vectors now."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.search.index.embedder import Embedder
from lean_mcp.search.index.indexer import Indexer, OnProgress
from lean_mcp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The settings say it all."""


@contextmanager
def _bar(description: str, unit: str) -> Iterator[OnProgress]:
    with tqdm(desc=description, unit=unit, mininterval=0.3) as bar:

        def on_progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield on_progress


async def run(settings: Settings, args: argparse.Namespace) -> int:
    async with Workspace.open(settings) as ws:
        indexer = Indexer(ws.project, await ws.engine.backend(), ws.tasks)
        with _bar("Indexing", " modules") as on_progress:
            read = await indexer.update(on_progress)
        declarations = sum(map(len, indexer.indexes))
        modules = sum(len(index.modules) for index in indexer.indexes)
        print(f"{declarations:,} declarations in {modules:,} modules ({read:,} read now)")
        notes = indexer.notes
        if settings.embedding_model:
            try:
                with _bar("Embedding", " declarations") as on_progress:
                    await Embedder(settings, indexer, ws.tasks).update(on_progress)
            except (LeanMcpError, OSError) as error:
                notes.append(f"Search by meaning will use words alone: {error}")
    for note in notes:
        print(note, file=sys.stderr)
    return 0
