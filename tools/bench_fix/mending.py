"""Mends proofs that were written for an older Mathlib, and counts those that then pass.

    python -m tools.bench_fix mend PROJECT FOLDER --sources MATHLIB [--sample 30] [--seed 1]

FOLDER has one theorem in each file, such as DeepSeek-Prover-V2's `minif2f-solutions/test`. The
project may have only a part of Mathlib. A proof is left out if its statement does not compile, or
if it uses a name or a tactic that the project lacks and the sources in MATHLIB have. The rival is
automation alone, on the bare statement, with the mean time that `mend` took.
"""

import argparse
import json
import random
import re
import statistics
import time
from collections import Counter
from pathlib import Path

import anyio

from lean_mcp.api.automation.proof_search import automate
from lean_mcp.api.compile import plain_report
from lean_mcp.api.fixes.failures import find_failures
from lean_mcp.api.fixes.fixing import revised
from lean_mcp.api.fixes.quick import quick_fixes
from lean_mcp.api.states import Goal
from lean_mcp.api.tokens import tokens
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.source import Source
from lean_mcp.search.unknown import unknown_at
from lean_mcp.settings import Settings
from tools.bench_fix.proof_files import HEADER, OPENED, with_new_sums, without_header

_CHECK_SECONDS = 60
_DECLARED = re.compile(
    r"^(?:(namespace|section|end)\b *(\S*)"
    r"|(?:@\[.*\] *)?(?:\w+ )*?(?:theorem|lemma|def|abbrev|alias) +([^\s:({\[]+)"
    r'|(?:syntax|macro|elab)\b.*?"([\w\']+) ?")',
    re.MULTILINE,
)


def prepared(file: Path) -> tuple[str, str]:
    """The statement, with today's header and notation for sums, and the proof as it was."""
    text = without_header(file.read_text(encoding="utf-8"))
    start = text.index("theorem ", text.find("-/") + 1)
    body = start + next(re.finditer(r":=\s*by\b", text[start:])).start()
    return HEADER + with_new_sums(text[:body]), text[body:]


def declared_in(folder: Path) -> set[str]:
    """The names and tactics of some sources, by their look."""
    names = set()
    for file in folder.rglob("*.lean"):
        scopes: list[str] = []
        for word, scope, name, tactic in _DECLARED.findall(file.read_text(encoding="utf-8")):
            if word == "end":
                del scopes[-1:]
            elif word:
                scopes.append(f"{scope}." if word == "namespace" else "")
            else:
                names.add(tactic or ("".join(scopes) + name).rpartition("_root_.")[2])
    return names


async def kind_of(ws: Workspace, file: Path, library: set[str], without: str) -> str:
    statement, proof = prepared(file)
    if without and any(re.search(without, t.text) for t in tokens(proof) if t.kind == "word"):
        return "lacking"
    if (
        await plain_report(ws, Source(f"{statement}:= sorry", document="sorted"))
    ).status != "SORRY":
        return "lacking"
    source = Source(statement + proof, document="sorted")
    report = await plain_report(ws, source, _CHECK_SECONDS)
    for unknown in filter(None, (unknown_at(note, source) for note in report.diagnostics)):
        if library & {unknown.name, *(f"{space}.{unknown.name}" for space in OPENED)}:
            return "lacking"
    return {"PASS": "passing", "TIMEOUT": "slow"}.get(report.status, "broken")


async def sort_files(
    ws: Workspace, folder: Path, sources: Path, cache: Path, without: str
) -> dict[str, str]:
    kinds: dict[str, str] = json.loads(cache.read_text("utf-8")) if cache.exists() else {}
    if files := [file for file in sorted(folder.glob("*.lean")) if file.name not in kinds]:
        library = declared_in(sources)
        for file in files:
            kinds[file.name] = await kind_of(ws, file, library, without)
            cache.write_text(json.dumps(kinds, indent=0), "utf-8")
    return kinds


async def measure(ws: Workspace, files: list[Path], seconds: float, *, rival: bool) -> str:
    counts: Counter[str] = Counter()
    times = []
    for file in files:
        source = Source("".join(prepared(file)), document=file.name)
        report = await plain_report(ws, source, _CHECK_SECONDS)
        failures = await find_failures(ws, source, report.diagnostics)
        quick = await quick_fixes(ws, source, failures, 0.5)
        began = time.perf_counter()
        revision, stopped = await revised(ws, source, None, "mend", seconds)
        times.append(time.perf_counter() - began)
        status = (await plain_report(ws, revision.source, _CHECK_SECONDS)).status
        counts.update({status: 1, "quick": bool(quick)})
        changes = "; ".join(change.what for change in revision.changes)
        print(f"{status} {file.stem} {times[-1]:.0f} s, {len(quick)} quick {stopped}: {changes}")
    for file in files if rival else ():
        source = Source(f"{prepared(file)[0]}:= by\n  sorry", document=file.name)
        goal = Goal(source, source.text.count("\n") + 1, 3)
        counts["rival"] += bool((await automate(ws, source, goal, statistics.mean(times))).solved)
    return (
        f"Of {len(files)} broken proofs, mend fixed {counts['PASS']}, in a median of "
        f"{statistics.median(times):.1f} s. {counts['quick']} got a fix within 0.5 s."
    ) + f" Automation alone proved {counts['rival']}." * rival


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sources", type=Path, required=True)
    parser.add_argument("--without", default="", help="a pattern of words that the project lacks")
    parser.add_argument("--cache", type=Path, help="remembers which proofs are broken")
    parser.add_argument("--sample", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--rival", action=argparse.BooleanOptionalAction, default=True)
    given = parser.parse_args()
    cache = given.cache or given.folder.with_suffix(".kinds.json")
    async with Workspace.open(Settings(project=given.project)) as ws:
        kinds = await sort_files(ws, given.folder, given.sources, cache, given.without)
        print(dict(Counter(kinds.values())))
        files = [given.folder / name for name, kind in kinds.items() if kind == "broken"]
        random.Random(given.seed).shuffle(files)
        if files := files[: given.sample]:
            print(await measure(ws, files, given.seconds, rival=given.rival))


if __name__ == "__main__":
    anyio.run(main)
