"""Damages proofs at random, replaces each as `lean_edit` does, and compares all the other bytes.

    python -m tools.damage --files 40 --cases 50 [--engine lsp] [--project P] [FILE...]

Without files it samples the toolchain's own sources. Nothing is written to them. It exits with 1
if an edit changed anything outside the proof.
"""

import argparse
import random
import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import Literal

import anyio

from lean_mcp.api.edit import with_proof
from lean_mcp.api.outline import declarations
from lean_mcp.api.tokens import tokens
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import Check
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.settings import Settings

PROOF = "by replaced"
ORDINARY = ("none", "truncate", "delete", "insert", "bracket", "dangle")
"""The damage that an agent's failed attempt has."""
KINDS = (*ORDINARY, "quote", "comment", "keyword", "unindent")

_WORDS = re.compile(r"\w+|\S")
_INSERTED = {
    "insert": [":=", "by", "fun", "=>", "|", ",", ";", "<;>", "with", "at", "from", "·", "x", "$"],
    "bracket": [*"()[]{}⟨⟩‹›", "`(", "#["],
    "quote": ['"', "'", "«", "`", 's!"{', 'r#"', "\\"],
    "comment": ["/-", "-/", "/--", "/-!", "--", "/- a -/", "/-- a -/"],
    "keyword": ["end", "open", "theorem", "instance", "#check", "prefix", "@[", "set_option", "in"],
    "dangle": ["have h : P :=", "exact", "<;>", "fun x =>", "by", "calc", "first |"],
}

Outcome = Literal["replaced", "refused", "left over", "wrong"]


def damage(rng: random.Random, body: str, kind: str) -> str:
    """The body keeps its first token, such as `:=`."""
    first = 2 if body.startswith(":=") else len(body.split()[0])
    words = list(_WORDS.finditer(body, first))
    if kind == "none" or not words:
        return body
    word = rng.choice(words)
    before, after = body[: word.start()], body[word.start() :]
    if kind == "truncate":
        return body[: rng.choice([word.start(), word.end() - 1, first])].rstrip()
    if kind == "delete":
        return before + after[len(word[0]) :]
    if kind == "unindent":
        return f"{before.rstrip()}\n{after}"
    inserted = rng.choice(_INSERTED[kind])
    return f"{body}\n    {inserted}" if kind == "dangle" else f"{before}{inserted} {after}"


def outcome(before: str, after: str, result: str) -> Outcome:
    """`before` and `after` stood around the body. A comment at its end is to stay."""
    start = f"{before}{'' if before[-1].isspace() else ' '}:= {PROOF}"
    if not (result.startswith(start) and result[len(start) :].endswith(after)):
        return "wrong"
    rest = result[len(start) : len(result) - len(after)]
    return "replaced" if all(token.kind == "comment" for token in tokens(rest)) else "left over"


async def _try_file(
    oracle: Workspace, ws: Workspace, file: Path, args: argparse.Namespace, rng: random.Random
) -> Counter[tuple[str, Outcome]]:
    """`oracle` has the worker, whose parse of the undamaged file says where each proof is."""
    path = ws.project.root / "Damaged.lean"
    text = "".join(file.read_text(encoding="utf-8").splitlines(keepends=True)[: args.lines])
    source, data = Source(text, path, str(path)), text.encode()
    await oracle.engine.call(Check(), source)
    found = await declarations(oracle, source)
    times = Counter(d.name for d in found)
    named = [i for i, d in enumerate(found[:-1]) if d.name and times[d.name] == 1]
    named = [i for i in named if found[i].body < found[i].end]
    tally: Counter[tuple[str, Outcome]] = Counter()
    for i in sorted(rng.choices(named, k=args.cases)) if named else ():
        name = found[i].name
        [(start, stop), *_] = next(
            d.pieces for d in await declarations(oracle, source, name) if d.name == name
        )
        kind, end = rng.choice(KINDS), found[min(i + 4, len(found) - 1)].end
        parts = [data[:start].decode(), damage(rng, data[start:stop].decode(), kind)]
        parts.append(data[stop:end].decode() + "\n")
        if rng.random() < 0.2:
            parts = [part.replace("\n", "\r\n") for part in parts]
        before, body, after = parts
        before = "\ufeff" + before if rng.random() < 0.1 else before
        try:
            said = await with_proof(ws, path, before + body + after, name, PROOF)
            result = outcome(before, after, said)
        except LeanMcpError as error:
            result, said = "refused", str(error)
        tally[kind, result] += 1
        if result in ("wrong", "left over") or (result == "refused" and kind in ORDINARY):
            shown = said if result == "refused" else said[len(before) :][:400]
            print(f"--- {result}: {kind} in {name} of {file}\n{body[-400:]}\n>>> {shown}")
    return tally


async def _run(args: argparse.Namespace, folder: Path) -> int:
    rng = random.Random(args.seed)
    settings = Settings(project=args.project or folder, data_dir=folder, engine="worker")
    tally: Counter[tuple[str, Outcome]] = Counter()
    async with (
        Workspace.open(settings) as oracle,
        Workspace.open(settings.model_copy(update={"engine": "lsp"})) as fallback,
    ):
        files = args.paths
        if not files:
            sources = oracle.project.toolchain.lean.parents[1] / "src/lean"
            found = (file for part in ("Init", "Std") for file in (sources / part).rglob("*.lean"))
            files = sorted(file for file in found if file.stat().st_size > 6000)
        for file in rng.sample(files, min(args.files, len(files))):
            ws = oracle if args.engine == "worker" else fallback
            tally += await _try_file(oracle, ws, file, args, rng)
    results: tuple[Outcome, ...] = ("replaced", "refused", "left over", "wrong")
    print(f"| damage | {' | '.join(results)} |\n|---|---|---|---|---|")
    for name, kinds in [*((kind, (kind,)) for kind in KINDS), ("all", KINDS)]:
        counts = (sum(tally[kind, result] for kind in kinds) for result in results)
        print(f"| {name} | {' | '.join(map(str, counts))} |")
    return int(any(tally[kind, "wrong"] for kind in KINDS))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--project", type=Path, help="where the files' imports are built")
    parser.add_argument("--engine", choices=["worker", "lsp"], default="worker")
    parser.add_argument("--files", type=int, default=40)
    parser.add_argument("--cases", type=int, default=50, help="for each file")
    parser.add_argument("--lines", type=int, default=300, help="of each file")
    parser.add_argument("--seed", type=int, default=1)
    with tempfile.TemporaryDirectory() as folder:
        return anyio.run(_run, parser.parse_args(), Path(folder))


if __name__ == "__main__":
    raise SystemExit(main())
