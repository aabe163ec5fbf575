"""Search by type, in Loogle's query language.

The index gives the declarations that mention every constant of the query, the simplest and most
used first. Lean tests them in that order and stops once it has enough.
"""

import re
from collections.abc import Iterator
from itertools import groupby

import numpy as np
from anyio.to_thread import run_sync

from lean_mcp.engine.operations.searching import MatchPattern, ParsePattern, Pattern
from lean_mcp.errors import LeanMcpError
from lean_mcp.search.index.catalog import Catalog, CatalogEntry
from lean_mcp.search.index.library_index import LibraryIndex, Rows, Scores
from lean_mcp.search.lean_environments import LeanEnvironment
from lean_mcp.search.rank.names import Tier, rank_names
from lean_mcp.search.search_scope import SearchScope
from lean_mcp.search.unknown import quoted_name

_FIRST_BATCH = 200
_MAX_REPAIRS = 6
_NO_CONSTANT = (
    "The query needs a constant or a quoted part of a name. "
    "Some signs stand for one only once a type is given, as in `(_ : Set _) ⊆ _`."
)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "⟨": "⟩"}


class BadPattern(LeanMcpError):
    """`corrected` is a query that Lean accepts, if one was found."""

    def __init__(self, reason: str, corrected: str | None) -> None:
        super().__init__(reason + (f"\ntry: {corrected}" if corrected else ""))
        self.corrected = corrected


async def find_by_type(scope: SearchScope, catalog: Catalog, query: str, limit: int) -> list[str]:
    """Tests each declaration in the nearest environment that has it and can read the query."""
    query = query.removeprefix("#find ")
    envs = _readers(await scope.everything())
    readings = [await env.call(ParsePattern(query, env.opens)) for env in envs]
    able = [env for env, reading in zip(envs, readings, strict=True) if reading.usable]
    if not able:
        reason = readings[-1].error or _NO_CONSTANT
        raise BadPattern(reason[:600], await _repair(envs[-1], catalog, query, readings[-1]))
    reading = next(reading for reading in readings if reading.usable)
    imports = {(e.lean, e.source): e.modules for e in await scope.everything() if e.modules}

    def reader(entry: CatalogEntry) -> int:
        live = any(entry.library is env.index for env in envs)
        for number, env in enumerate(able):
            seen = imports.get((env.lean, env.source), ())
            if entry.library is env.index if live else entry.module in seen:
                return number
        return -1

    def having_texts() -> dict[LibraryIndex, list[Rows]]:
        return {i: [i.containing(text.lower()) for text in reading.texts] for i in catalog.indexes}

    named = await run_sync(having_texts) if reading.texts else {}
    candidates = {i: _candidates(catalog, i, reading, named.get(i, [])) for i in catalog.indexes}
    found: list[str] = []
    tested: set[str] = set()
    count = _FIRST_BATCH
    while True:
        entries = catalog.cheapest(count, candidates.__getitem__)
        batch = [entry for entry in entries if entry.name not in tested]
        passed: set[str] = set()
        cut = False
        for number, group in groupby(sorted(batch, key=reader), reader):
            if number >= 0:
                names = list(dict.fromkeys(entry.name for entry in group))
                env, room = able[number], limit - len(found)
                seconds = scope.seconds_left()
                reply = await env.call(MatchPattern(query, names, room, seconds, env.opens))
                passed.update(reply.found)
                cut |= reply.cut
        found += dict.fromkeys(entry.name for entry in batch if entry.name in passed)
        if cut:
            scope.ran_out_of_time()
        if cut or len(found) >= limit or len(entries) < count:
            return found[:limit]
        tested.update(entry.name for entry in batch)
        count *= 8


def flipped(query: str) -> str | None:
    """`b = a` for `a = b`, and the same for `↔`. None for any other query."""
    for sign in ("↔", "="):
        found = re.fullmatch(rf"(⊢ |\|- |)([^,→{sign}]+) {sign} ([^,→{sign}]+)", query)
        if found:
            return f"{found[1]}{found[3]} {sign} {found[2]}"
    return None


def _readers(envs: list[LeanEnvironment]) -> list[LeanEnvironment]:
    """A file is read once, with its own declarations. Its imports alone would elaborate it too."""
    return [env for env in envs if env.index is not None or env.source.path is None]


def _candidates(
    catalog: Catalog, index: LibraryIndex, reading: Pattern, named: list[Rows]
) -> tuple[Rows, Scores]:
    """`named` has the rows for each quoted part of a name."""
    constants = set(reading.constants)
    count = np.zeros(len(index), np.int16)
    for constant in constants:
        count[np.concatenate([index.symbols.rows(constant), index.named(constant)])] += 1
    rows = np.flatnonzero(count == len(constants))
    for having in named:
        rows = np.intersect1d(rows, having, assume_unique=True)
    size = 0.3 * index.mentions[rows] + 0.15 * index.depth[rows] + 0.2 * index.length[rows]
    return rows, size + catalog.distance(index, rows)


async def _repair(
    env: LeanEnvironment, catalog: Catalog, query: str, reading: Pattern
) -> str | None:
    """Mends one fault after another, until Lean accepts the query."""
    pending = list(_corrections(catalog, query, reading))
    for _ in range(_MAX_REPAIRS):
        if not pending:
            break
        query = pending.pop(0)
        reading = await env.call(ParsePattern(query, env.opens))
        if reading.usable:
            return query
        if reading.unknown:
            pending[:0] = _corrections(catalog, query, reading)
    return None


def _corrections(catalog: Catalog, query: str, reading: Pattern) -> Iterator[str]:
    if reading.unknown and (name := quoted_name(reading.error or "")):
        whole = re.compile(rf"(?<![\w.?\"]){re.escape(name)}(?![\w.'\"])")
        if len(name) <= 2:
            yield whole.sub(f"?{name}", query)
            return
        for match in rank_names(catalog, name, 1):
            if match.tier <= Tier.RESPELLED or "." in name:
                yield whole.sub(match.name.replace("\\", r"\\"), query)
        yield whole.sub(f'"{name}"' if name in map(str.strip, query.split(",")) else "_", query)
        return
    closers = []
    for character in query:
        if character in _CLOSERS:
            closers.append(_CLOSERS[character])
        elif closers and character == closers[-1]:
            closers.pop()
    ending = '"' * (query.count('"') % 2) + "".join(reversed(closers))
    filters = [part.strip() for part in query.split(",")]
    options = (
        query + ending,
        ", ".join(part for part in filters if part not in ("", "_", '""', '"."')),
        f"{query} _{ending}",
        query.replace("⊢", "").replace("|-", "").strip(),
    )
    yield from (option for option in options if option and option != query)
