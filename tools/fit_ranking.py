"""Fits the weights of the search by meaning: `python -m tools.fit_ranking MATHLIBQR MATHLIB`.

It reads the tuning part of MathlibQR and the tuning queries in `tools/queries`, and writes
`lean_mcp/search/rank/weights.json`. Run it in a project that has no libraries of its own.
"""

import argparse
import json
import os
from pathlib import Path

import anyio
import numpy as np
from numpy.typing import NDArray

from lean_mcp.api.workspace import Workspace
from lean_mcp.config import add_setting_flags, load_settings
from lean_mcp.search.index.catalog import Catalog
from lean_mcp.search.rank.meaning import WEIGHTS_FILE, shortlist
from tools.recall import read_queries
from tools.source_search import open_search

_QUERIES = Path(__file__).with_name("queries")
_RIDGE = 1e-4
# Most of MathlibQR asks for definitions, and an agent mostly asks for lemmas.
_LEMMA_WEIGHT = 2.0

Example = tuple[NDArray[np.float64], NDArray[np.bool_], float]
"""A shortlist's features, which of its rows are right, and how much it counts."""


def fit(examples: list[Example]) -> NDArray[np.float64]:
    """Softmax regression over each shortlist, by Newton's method with short steps."""
    weights = np.zeros(examples[0][0].shape[1])
    ridge = _RIDGE * len(examples)
    for _ in range(15):
        gradient, hessian = ridge * weights, ridge * np.eye(len(weights))
        for features, right, count in examples:
            scores = features @ weights
            chances = np.exp(scores - scores.max()) + 1e-30
            chances /= chances.sum()
            mean = chances @ features
            gradient += count * (mean - np.average(features, axis=0, weights=chances * right))
            hessian += count * ((features.T * chances) @ features - np.outer(mean, mean))
        step = np.linalg.solve(hessian, gradient)
        weights -= step / max(1.0, float(np.linalg.norm(step)) / 3)
    return weights


async def refit(args: argparse.Namespace) -> None:
    async with Workspace.open(load_settings(args, os.environ)) as ws:
        _, catalog, embedder = await open_search(ws, args.sources)
    toolchain = Catalog([i for i in catalog.indexes if not i.modules[0].startswith("Mathlib")])
    sets = [
        (catalog, read_queries(args.file, "tuning"), 1.0),
        (catalog, read_queries(_QUERIES / "tuning-mathlib.jsonl"), _LEMMA_WEIGHT),
        (toolchain, read_queries(_QUERIES / "tuning.jsonl"), _LEMMA_WEIGHT),
    ]
    fitted = {}
    for title, embeddings in (("by words", None), ("with vectors", embedder)):
        examples: list[Example] = []
        for searched, queries, count in sets:
            for query, _, names in queries:
                entries, features = shortlist(searched, query, embeddings)
                if (right := np.isin([entry.name for entry in entries], names)).any():
                    examples.append((np.stack(list(features.values()), axis=1), right, count))
                    columns = list(features)
        fitted[title] = dict(zip(columns, fit(examples).round(2).tolist(), strict=True))
    WEIGHTS_FILE.write_text(json.dumps(fitted, indent=2) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.fit_ranking", description=__doc__)
    parser.add_argument("file", type=Path, metavar="MATHLIBQR")
    parser.add_argument("sources", type=Path, metavar="MATHLIB", help="the folder `Mathlib`")
    add_setting_flags(parser)
    anyio.run(refit, parser.parse_args())


if __name__ == "__main__":
    main()
