"""The vectors of a library's declarations: how they are made, kept and searched.

A module's vectors are named by the hash of the texts that they stand for. So projects share them,
they outlast a change to proofs or imports, and a stopped run loses at most one batch. A library's
are then joined in one file, which is mapped into memory.

Run as a program, it makes that file, so that the work takes nothing from the server's process.
"""

import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import orjson
from numpy.typing import NDArray

from lean_mcp.search.index.compiled_modules import digest
from lean_mcp.search.index.descriptions import text_to_embed
from lean_mcp.search.index.encoder import Encoder
from lean_mcp.search.index.index_arrays import NICENESS
from lean_mcp.search.index.library_index import Rows, Scores
from lean_mcp.search.index.module_records import index_file, prune
from lean_mcp.system import posix

_BATCH = 2000
# Few coordinates of a unit vector exceed a third, so this uses most of a byte's range.
_SCALE = 380
_RESCORED = 1500
# A module's vectors are next used when its library changes, which may be months away.
_KEEP_DAYS = 180


def _centre(vectors: NDArray[np.int8]) -> Scores:
    """Texts of one library have much in common, and signs are taken after removing it."""
    centre: Scores = vectors[:: len(vectors) // 500 + 1].mean(axis=0)
    return centre


def _signs(vectors: NDArray[np.int8] | Scores, centre: Scores) -> NDArray[np.uint64]:
    """A bit for each coordinate, with a column for each vector."""
    bits = np.packbits(vectors > centre, axis=1)
    return np.ascontiguousarray(np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64).T)


class Vectors:
    """A byte for each coordinate. A search compares signs first, and reads only the best rows."""

    def __init__(self, signs: NDArray[np.uint64], vectors: NDArray[np.int8]) -> None:
        """Use `load`."""
        self._signs, self._vectors = signs, vectors
        self._centre = _centre(vectors)

    @classmethod
    def load(cls, path: Path, count: int, width: int) -> "Vectors | None":
        """None if the file is absent, or was cut short from outside."""
        head = -(-width // 64) * 8 * count
        try:
            data = np.asarray(np.memmap(path, np.int8, "r"))
        except (OSError, ValueError):
            return None
        if len(data) != head + count * width:
            return None
        with suppress(OSError):
            os.utime(path)  # It is in use, so pruning spares it.
        return cls(data[:head].view(np.uint64).reshape(-1, count), data[head:].reshape(count, -1))

    def similarity(self, query: Scores, rows: Rows) -> Scores:
        # `@` would wake BLAS's threads, which is slow while Lean has the cores.
        vectors = self._vectors[rows].astype(np.float32)
        similarity: Scores = np.einsum("ij,j", vectors, query) / _SCALE
        return similarity

    def nearest(self, query: Scores) -> Rows:
        """Rows that are likely to include the most similar ones."""
        distance = np.zeros(len(self._vectors), np.uint16)
        asked = _signs(query[None] * _SCALE, self._centre)
        for ours, theirs in zip(self._signs, asked, strict=True):
            distance += np.bitwise_count(ours ^ theirs)
        within = np.searchsorted(np.cumsum(np.bincount(distance)), _RESCORED)
        return np.flatnonzero(distance <= within)


def _modules(index: Path) -> Iterator[list[str]]:
    """The texts of each module that has some."""
    with np.load(index) as arrays:
        names, modules = orjson.loads(arrays["lists"].tobytes())["names"], arrays["module"]
        abouts = orjson.loads(zlib.decompress(arrays["abouts"].tobytes()))
    texts = list(map(text_to_embed, names, abouts))
    starts = np.flatnonzero(np.diff(modules, prepend=-1)).tolist()
    return (texts[start:end] for start, end in pairwise([*starts, len(texts)]))


def build_vectors(
    encoder: Encoder, index: Path, joined: Path, on_done: Callable[[int], None]
) -> None:
    """For the `LibraryIndex` in the file `index`. `on_done` hears how many rows are done."""
    folder = joined.parents[1] / "modules"
    modules = [(folder / digest(encoder.identity, texts), texts) for texts in _modules(index)]
    missing = []
    for path, texts in reversed(modules):
        if path.exists() and path.stat().st_size == len(texts) * encoder.width:
            path.touch()
        else:
            missing.append((path, texts))
    done = sum(len(texts) for _, texts in modules) - sum(len(texts) for _, texts in missing)
    while missing:
        on_done(done)
        batch: list[str] = []
        places = []
        while missing and len(batch) < _BATCH:
            path, texts = missing.pop()
            places.append((path, slice(len(batch), len(batch) + len(texts))))
            batch += texts
        made = np.rint(encoder.encode(batch) * _SCALE).clip(-127, 127).astype(np.int8)
        for path, place in places:
            with index_file(path) as file:
                file.write(made[place].tobytes())
        done += len(batch)
    whole = b"".join(path.read_bytes() for path, _ in modules)
    vectors = np.frombuffer(whole, np.int8).reshape(-1, encoder.width)
    with index_file(joined) as file:
        file.write(_signs(vectors, _centre(vectors)).tobytes())
        file.write(whole)
    on_done(done)
    prune(folder, _KEEP_DAYS)


if __name__ == "__main__":
    posix.lower_priority(os.getpid(), NICENESS)
    tokenizer, weights, index, joined = map(Path, sys.argv[1:])
    build_vectors(Encoder(tokenizer, weights), index, joined, lambda n: print(n, flush=True))
