"""Times lean-mcp against lean-lsp-mcp and plain `lean`, and checks every answer.

Prints a Markdown table, a row at a time. The exit status is 1 if any answer was wrong.
"""

import argparse
import os
import random
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import anyio

from lean_mcp.config import load_settings
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.project import Project
from lean_mcp.project.root import SCRATCH_LAKEFILE
from tools.bench.file_jobs import FILE_JOBS, run_file_jobs
from tools.bench.harness import Harness, lean_options, say
from tools.bench.report import HEADING, Row, machine
from tools.bench.servers import Ours, Peer
from tools.bench.small_jobs import SMALL_JOBS
from tools.bench.texts import Source

ON_FILES = ["first", *FILE_JOBS]


def parse_arguments(argv: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.bench", description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", help="files to edit copies of (default: drawn from Lean's library)")
    add("--project", type=Path, help="a built Lake project (default: an empty one)")
    add("--only", nargs="+", choices=[*ON_FILES, *SMALL_JOBS], metavar="JOB", help="%(choices)s")
    add("--rounds", type=int, default=10, help="samples of a typical job (default: 10)")
    add("--draw", type=int, default=1, help="files to draw at random (default: 1)")
    add("--min-lines", type=int, default=2000, help="of a drawn file (default: 2000)")
    add("--edits", type=int, default=2000, help="in the soak job (default: 2000)")
    add("--seed", type=int, default=0)
    add("--no-peer", action="store_true", help="time lean-mcp alone")
    add("--peer", type=Path, metavar="VENV", help="where lean-lsp-mcp is, or will be installed")
    args = parser.parse_args(argv)
    if min(args.rounds, args.draw) < 1 or args.edits < 2:
        parser.error("--rounds and --draw must be at least 1, and --edits at least 2")
    return args


async def open_project(folder: Path | None, scratch: Path) -> Project:
    settings = load_settings(argparse.Namespace(), os.environ)
    if folder is None:
        folder = scratch / "project"
        folder.mkdir()
        (folder / "lakefile.toml").write_text(SCRATCH_LAKEFILE)
        unpinned = await Project.open(settings.model_copy(update={"project": folder}), say)
        # The peer knows a project by this file.
        (folder / "lean-toolchain").write_text(f"leanprover/lean4:v{unpinned.toolchain.version}\n")
    return await Project.open(settings.model_copy(update={"project": folder}), say)


def library_files(project: Project, rng: random.Random) -> Iterator[Path]:
    roots = project.toolchain.source_dirs
    paths = sorted(path for root in roots for path in root.glob("Init/Data/**/*.lean"))
    rng.shuffle(paths)
    return iter(paths)


async def choose_sources(bench: Harness, args: argparse.Namespace) -> None:
    project = bench.project
    given = [project.resolve(file) for file in args.files]
    for path in given or library_files(project, bench.rng):
        lines = path.read_text(encoding="utf-8").split("\n")
        source = Source(f"{project.display(path)} ({len(lines) - 1:,} lines)", tuple(lines))
        if not given and (len(lines) < args.min_lines or len(source.proofs()) < 10):
            continue
        accepted, seconds = await bench.plain_lean(source.text)
        if accepted and source.proofs():
            bench.sources.append((source, seconds))
        elif given:
            raise LeanMcpError(f"A copy of {path} must compile, and have a tactic proof to edit.")
        if not given and len(bench.sources) == args.draw:
            return
    if not bench.sources:
        raise LeanMcpError(f"No library file has {args.min_lines} lines. Lower --min-lines.")


async def rows(bench: Harness, args: argparse.Namespace) -> AsyncIterator[Row]:
    jobs = args.only or [*ON_FILES, *SMALL_JOBS]
    if any(job in ON_FILES for job in jobs):
        await choose_sources(bench, args)
        async for row in run_file_jobs(bench, jobs):
            yield row
    for name, job in SMALL_JOBS.items():
        if name in jobs:
            yield await job(bench)


async def main(args: argparse.Namespace) -> int:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lean-mcp-bench-")))
        project = await open_project(args.project, scratch)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory("", "Bench", project.root)))
        bench = Harness(
            project,
            folder,
            [(Ours, Ours.launch(project, scratch / "data"))],
            # Both servers give a file outside any library the package's options.
            await lean_options(project, folder / "File.lean"),
            "import Mathlib\n" if project.has_module("Mathlib") else "",
            random.Random(args.seed),
            args.rounds,
            args.edits,
        )
        if not args.no_peer:
            peer = Peer.install((args.peer or project.settings.cache_dir / "bench-peer").absolute())
            bench.launches.append((Peer, Peer.launch(project, peer)))
        print(
            f"Lean {project.toolchain.version}, {machine()}, seed {args.seed}\n\n{HEADING}",
            flush=True,
        )
        wrong = []
        async for row in rows(bench, args):
            print(*row.lines(), sep="\n", flush=True)
            wrong += row.wrong
    for who, what in wrong[:20]:
        say(f"WRONG {who}: {what[:500]}")
    return 1 if wrong else 0


if __name__ == "__main__":
    try:
        sys.exit(anyio.run(main, parse_arguments()))
    except LeanMcpError as error:
        sys.exit(str(error))
