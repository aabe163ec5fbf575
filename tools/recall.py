"""Scores `lean_search` on labelled queries: `python -m tools.recall FILE [SETTINGS]`.

FILE is JSON lines of `{query, style, names}`, where any of the names is right, or MathlibQR's JSON.
Queries whose names the project lacks are counted and left out.
"""

import argparse
import json
import math
import os
import statistics
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import anyio

from lean_mcp.api.search import search
from lean_mcp.api.workspace import Workspace
from lean_mcp.config import add_setting_flags, load_settings

_CUTOFF = 10


class Labelled(NamedTuple):
    query: str
    style: str
    names: list[str]


def read_queries(path: Path) -> list[Labelled]:
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".jsonl":
        return [Labelled(**json.loads(line)) for line in text.splitlines() if line.strip()]
    return [
        Labelled(query, style, [row["full_name"]])
        for row in json.loads(text)
        for style, query in row.items()
        if style.startswith("q") and style[1:2].isdigit() and query
    ]


def summary(style: str, ranks: list[int | None]) -> str:
    found = [rank for rank in ranks if rank is not None]
    gain = sum(1 / math.log2(rank + 2) for rank in found)
    return (
        f"{style:16} {len(ranks):4} queries  recall@{_CUTOFF} {len(found) / len(ranks):.3f}"
        f"  nDCG@{_CUTOFF} {gain / len(ranks):.3f}"
    )


async def score(args: argparse.Namespace) -> None:
    settings = load_settings(args, os.environ).model_copy(update={"index_wait": math.inf})
    queries = read_queries(args.file)
    ranks: defaultdict[str, list[int | None]] = defaultdict(list)
    seconds = []
    notes: set[str] = set()
    async with Workspace.open(settings) as ws:
        local = await ws.searchers.local()
        known = await local.known([name for row in queries for name in row.names], None)
        present = [row for row in queries if not known.keys().isdisjoint(row.names)]
        for query, style, names in present:
            started = time.perf_counter()
            results = await search(ws, query, args.kind, limit=_CUTOFF)
            seconds.append(time.perf_counter() - started)
            notes.update(results.notes)
            hits = [hit.name for hit in results.hits]
            ranks[style].append(next((i for i, name in enumerate(hits) if name in names), None))
            if args.misses and ranks[style][-1] is None:
                print(f"missed {names[0]}: {query}\n  {hits[:5]}")
    for style in sorted(ranks):
        print(summary(style, ranks[style]))
    if present:
        print(summary("all", [rank for style in ranks.values() for rank in style]))
        print(f"median {statistics.median(seconds) * 1000:.1f} ms a query")
    print(
        f"{len(queries) - len(present)} left out: the project lacks their names", *notes, sep="\n"
    )


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.recall", description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--kind", choices=("meaning", "auto"), default="meaning")
    parser.add_argument("--misses", action="store_true", help="show each query that was missed")
    add_setting_flags(parser)
    anyio.run(score, parser.parse_args(argv))


if __name__ == "__main__":
    main()
