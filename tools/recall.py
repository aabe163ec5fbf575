"""Scores `lean_search` on labelled queries: `python -m tools.recall FILE [SETTINGS]`.

FILE is JSON lines of `{query, style, names}`, where any of the names is right, or MathlibQR's JSON.
Queries whose names the project lacks are counted and left out.
"""

import argparse
import json
import math
import os
import random
import statistics
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import anyio

from lean_mcp.api.workspace import Workspace
from lean_mcp.config import add_setting_flags, load_settings
from lean_mcp.search.hits import Query
from tools.source_search import open_search

_CUTOFF = 10
_NEVER_TUNED = tuple(f"Mathlib/{area}/" for area in ("Order", "Algebra", "Data", "Logic"))
_PARTS = ("all", "tuning", "held-out", "untuned")


class Labelled(NamedTuple):
    query: str
    style: str
    names: list[str]


def read_queries(path: Path, part: str = "all") -> list[Labelled]:
    """MathlibQR's declarations are halved at random. One half is `held-out`. The other is for
    `tuning`, apart from those in `_NEVER_TUNED`, which are `untuned`."""
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".jsonl":
        return [Labelled(**json.loads(line)) for line in text.splitlines() if line.strip()]
    rows = json.loads(text)
    names = sorted(row["full_name"] for row in rows)
    random.Random(0).shuffle(names)

    def part_of(row: dict[str, str]) -> str:
        if row["full_name"] in names[len(names) // 2 :]:
            return "held-out"
        return "untuned" if row.get("file", "").startswith(_NEVER_TUNED) else "tuning"

    return [
        Labelled(query, style, [row["full_name"]])
        for row in rows
        if part in ("all", part_of(row))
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
    queries = read_queries(args.file, args.part)
    ranks: defaultdict[str, list[int | None]] = defaultdict(list)
    seconds, processor = [], []
    notes: set[str] = set()
    async with Workspace.open(settings) as ws:
        local, catalog, _ = await open_search(ws, args.sources)
        present = [row for row in queries if any(any(catalog.named(name)) for name in row.names)]
        for query, style, names in present:
            started = time.perf_counter(), time.process_time()
            results = await local.search(args.kind, Query(query, _CUTOFF))
            seconds.append(time.perf_counter() - started[0])
            processor.append(time.process_time() - started[1])
            notes.update(note for note in results.notes if not note.startswith("Read as"))
            hits = [hit.name for hit in results.hits]
            ranks[style].append(next((i for i, name in enumerate(hits) if name in names), None))
            if args.misses and ranks[style][-1] is None:
                print(f"missed {names[0]}: {query}\n  {hits[:5]}")
    for style in sorted(ranks):
        print(summary(style, ranks[style]))
    if present:
        print(summary("all", [rank for style in ranks.values() for rank in style]))
        wall, cpu = (statistics.median(times) * 1000 for times in (seconds, processor))
        print(f"median {wall:.1f} ms a query, and {cpu:.1f} ms of this process's CPU time")
    print(
        f"{len(queries) - len(present)} left out: the project lacks their names", *notes, sep="\n"
    )


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.recall", description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--kind", choices=("meaning", "auto"), default="auto")
    parser.add_argument("--part", choices=_PARTS, default="all", help="of MathlibQR")
    parser.add_argument(
        "--sources", type=Path, metavar="DIR", help="add a library that is not built: …/Mathlib"
    )
    parser.add_argument("--misses", action="store_true", help="show each query that was missed")
    add_setting_flags(parser)
    anyio.run(score, parser.parse_args(argv))


if __name__ == "__main__":
    main()
