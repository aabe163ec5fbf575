"""`lean-mcp index`: builds the search index now."""

import argparse
import sys

from tqdm import tqdm

from lean_mcp.api.workspace import Workspace
from lean_mcp.search.index.indexer import Indexer
from lean_mcp.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The settings say it all."""


async def run(settings: Settings, args: argparse.Namespace) -> int:
    async with Workspace.open(settings) as ws:
        indexer = Indexer(ws.project, await ws.engine.backend(), ws.tasks)
        with tqdm(desc="Indexing", unit=" modules", mininterval=0.3) as bar:

            def on_progress(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            read = await indexer.update(on_progress)
    declarations = sum(map(len, indexer.indexes))
    modules = sum(len(index.modules) for index in indexer.indexes)
    print(f"{declarations:,} declarations in {modules:,} modules ({read:,} read now)")
    for note in indexer.notes:
        print(note, file=sys.stderr)
    return 0
