"""Times work across the files of a Lake project, beside `lean`, `lake build` and lean-lsp-mcp.

python -m tools.bench_project PROJECT --low Lib/Basic.lean --top Lib/Main.lean

The top file imports the low one, directly or not. Both need tactic proofs, and no `sorry`. The
jobs work on copies beside the project, which are deleted. If the top file is not built, it is built
once, in a copy. Prints a Markdown table. The exit status is 1 if any answer was wrong.
"""

import argparse
import os
import random
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

from lean_mcp.config import load_settings
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.project import Project
from tools.bench.harness import say, settle
from tools.bench.report import HEADING, OURS, machine
from tools.bench.servers import Ours, Peer
from tools.bench.texts import Proof, Source
from tools.bench_project import files
from tools.bench_project.jobs import JOBS
from tools.bench_project.workbench import Party, Workbench, copy_of
from tools.lake_build import lake_build


def parse_arguments(argv: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.bench_project", description=__doc__)
    add = parser.add_argument
    add("project", type=Path)
    add("--low", type=Path, required=True, help="relative to the project")
    add("--top", type=Path, required=True, help="relative to the project")
    add("--only", nargs="+", choices=JOBS, metavar="JOB", help="%(choices)s")
    add("--rounds", type=int, default=3, help="samples of a repeated job (default: 3)")
    add("--idle", type=float, default=3, help="seconds before a call, and between two (default: 3)")
    add("--seed", type=int, default=0, help="draws what the next three options leave open")
    add("--low-line", type=int, help="a line of the proof to change in the low file")
    add("--top-line", type=int, help="a line of the proof to work on in the top file")
    add("--definition", metavar="NAME", help="the one to change, as its `def` writes it")
    add("--last-line", type=int, help="the last tactic of a proof (default: the top's longest)")
    add("--breaks-in", metavar="PATH", help="what to check after the definition (default: --top)")
    add("--no-peer", action="store_true", help="time lean-mcp alone")
    add("--peer", type=Path, metavar="VENV", help="where lean-lsp-mcp is, or will be installed")
    args = parser.parse_args(argv)
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    return args


def _choose(rng: random.Random, source: Source, line: int | None) -> Proof:
    if not source.proofs():
        raise LeanMcpError(f"{source.label} has no top-level tactic proof.")
    return files.proof_at(source, line) if line else rng.choice(source.proofs())


def _workbench(project: Project, args: argparse.Namespace, data: Path) -> Workbench:
    rng, root = random.Random(args.seed), project.root
    needed = files.with_imports(project, args.top)
    if args.low not in needed - {args.top}:
        raise LeanMcpError(f"{args.top} does not import {args.low}.")
    low, top = files.read(root / args.low), files.read(root / args.top)
    proofs = _choose(rng, low, args.low_line), _choose(rng, top, args.top_line)
    longest = max(top.proofs(), key=lambda proof: proof.end - proof.start)

    definitions = [d for path in sorted(needed) for d in files.definitions(root, path)]
    rng.shuffle(definitions)
    under_low = files.with_imports(project, args.low)
    definitions.sort(key=lambda d: (d.name != args.definition, d.path not in under_low))
    if not definitions or args.definition not in (None, definitions[0].name):
        raise LeanMcpError("There is no such `def` whose value starts on a new line after `:=`.")

    launch = Ours.launch(project, data)
    off = launch.model_copy(update={"env": (launch.env or {}) | {"LEAN_MCP_SNAPSHOT_MB": "0"}})
    peers = []
    if not args.no_peer:
        command = Peer.install((args.peer or project.settings.cache_dir / "bench-peer").absolute())
        peers.append(Party(Peer.name, Peer, Peer.launch(project, command)))
    return Workbench(
        project,
        args.low,
        args.top,
        *proofs,
        args.last_line or files.last_tactic(top, longest),
        definitions,
        args.breaks_in or str(args.top),
        Party(OURS, Ours, launch),
        Party(f"{OURS} without snapshots", Ours, off),
        peers,
        rng,
        args.rounds,
        args.idle,
    )


async def main(args: argparse.Namespace) -> int:
    for file in (args.low, args.top):
        if file.is_absolute() or not (args.project / file).is_file():
            raise LeanMcpError(f"{file} is not the relative path of a file in {args.project}.")
    wrong = []
    with copy_of(args.project.resolve()) as root, TemporaryDirectory() as data:
        settings = load_settings(argparse.Namespace(), os.environ)
        project = await Project.open(settings.model_copy(update={"project": root}), say)
        bench = _workbench(project, args, Path(data))
        if not (build := await lake_build(project.toolchain, root, str(args.top))).succeeded:
            raise LeanMcpError(f"{args.top} does not build:\n{build.log}")
        async with bench.server(bench.ours, root, idle=False) as server:
            await server.run("example : True := trivial")  # One-time set-up is not timed.
            await settle([server])
        head, rule = HEADING.split("\n")
        print(f"Lean {project.toolchain.version}, {machine()}, seed {args.seed}\n")
        print(f"{head} target |\n{rule}---|", flush=True)
        for name in args.only or JOBS:
            async for row in JOBS[name](bench):
                print(*row.lines(), sep="\n", flush=True)
                wrong += row.wrong
    for who, what in wrong:
        say(f"WRONG {who}: {what[:500]}")
    return 1 if wrong else 0


if __name__ == "__main__":
    try:
        sys.exit(anyio.run(main, parse_arguments()))
    except LeanMcpError as error:
        sys.exit(str(error))
