"""`python -m tools.bench_batch`: each rate includes start-up, and each answer is checked."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import anyio
import psutil

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.judges import build_judge
from lean_mcp.project.header import Header
from lean_mcp.project.project import Project
from lean_mcp.settings import Settings
from lean_mcp.system import machine
from tools.bench_batch.workloads import WORKLOADS, Sample, short

_COLD_ROWS = 16


@dataclass
class Bench:
    project: Project
    header: str
    options: list[str]
    folder: Path
    args: argparse.Namespace

    def _write(self, samples: Sequence[Sample]) -> Path:
        path = self.folder / "rows.jsonl"
        with path.open("w") as file:
            file.writelines(json.dumps(asdict(sample)) + "\n" for sample in samples)
        return path

    def ours(self, samples: Sequence[Sample], watch_memory: bool = False) -> list[bool]:
        out = self.folder / "out.jsonl"
        out.unlink(missing_ok=True)
        given = [self._write(samples), "--out", out, "--project", self.project.root]
        command = [sys.executable, "-m", "lean_mcp", "batch", *map(str, given)]
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
            if watch_memory:
                _print_memory(process, out, len(samples))
        with out.open() as lines:
            return [json.loads(line)["verdict"] == "ACCEPTED" for line in lines]

    def cold(self, samples: Sequence[Sample]) -> list[bool]:
        toolchain = self.project.toolchain
        env = toolchain.env() | {"LEAN_PATH": os.pathsep.join(map(str, self.project.lean_path))}

        def compiles(sample: Sample) -> bool:
            command = [str(toolchain.lean), *self.options, "--stdin"]
            done = subprocess.run(command, input=sample.code.encode(), env=env, capture_output=True)
            return done.returncode == 0

        with ThreadPoolExecutor(machine.cores()) as threads:
            return list(threads.map(compiles, samples))

    def peer(self, mode: str, samples: Sequence[Sample]) -> list[bool]:
        script = Path(__file__).with_name("peer.py")
        given = [self.project.root, self.args.repl, machine.cores(), self._write(samples), mode]
        command = [self.args.peer_python, "-I", str(script), *map(str, given)]
        printed = subprocess.check_output(command, env=self.project.toolchain.env())
        return list(json.loads(printed.splitlines()[-1]))


def _print_memory(process: psutil.Popen, out: Path, rows: int) -> None:
    """The most private memory of Python and of Lean, in each fifth of the results."""
    peaks = [[0, 0] for _ in range(5)]
    count = position = 0
    while process.poll() is None:
        time.sleep(0.25)
        with suppress(psutil.Error, FileNotFoundError), out.open("rb") as file:
            file.seek(position)
            count, position = count + file.read().count(b"\n"), file.tell()
            used = [p.memory_full_info().uss for p in (process, *process.children(recursive=True))]
            peak = peaks[min(4, 5 * count // rows)]
            peak[:] = max(peak[0], used[0]), max(peak[1], sum(used[1:]))
    for fifth, (python, lean) in enumerate(peaks, 1):
        print(f"up to {rows * fifth // 5} rows: Python {python >> 20} MB, Lean {lean >> 20} MB")


def _rate(name: str, run: Callable[[Sequence[Sample]], list[bool]], rows: list[Sample]) -> float:
    began = time.perf_counter()
    answers = run(rows)
    seconds = time.perf_counter() - began
    if answers != [sample.right for sample in rows]:
        raise SystemExit(f"{name} gave a wrong answer")
    print(
        f"  {name:<26}{len(rows):>7} rows {seconds:7.1f} s {len(rows) / seconds:7.1f} rows/s",
        end="",
    )
    return len(rows) / seconds


async def _open(root: Path | None) -> tuple[Project, str, list[str]]:
    """Builds our two programs first: that is done once for a toolchain, as is the peer's REPL."""
    async with Workspace.open(Settings(project=root)) as ws:
        project = ws.project
        await ws.engine.backend()
        await build_judge(project, ws.progress)
        options = (await project.setup(Header(False, ()), None, ws.progress)).options
        flags = [f"-D{name}={json.dumps(value)}" for name, value in options.items()]
        return project, ws.library_imports(), flags


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.bench_batch", description=__doc__)
    parser.add_argument("--project", type=Path, help="if it has Mathlib, the rows import that")
    parser.add_argument("--rows", type=int, default=512, help="for each workload")
    parser.add_argument("--only", choices=[*WORKLOADS, "memory"])
    parser.add_argument("--peer-python", help="a Python that has lean-interact")
    parser.add_argument("--repl", type=Path, help="lean-interact's REPL, built with the same Lean")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if bool(args.repl) != bool(args.peer_python):
        parser.error("--repl and --peer-python go together")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(*anyio.run(_open, args.project), Path(folder), args)
        for name in [args.only] if args.only else WORKLOADS:
            make = WORKLOADS.get(name, short)
            rows = make(bench.header, args.rows, random.Random(args.seed))
            print(f"{name}, on {machine.cores()} cores")
            ours = _rate("lean-mcp batch", partial(bench.ours, watch_memory=name == "memory"), rows)
            print()
            if name == "short":
                print(f" {ours / _rate('cold lean', bench.cold, rows[:_COLD_ROWS]):6.2f}x")
            for mode in ("plain", "incremental") if args.repl and name != "memory" else ():
                theirs = _rate(f"lean-interact, {mode}", partial(bench.peer, mode), rows)
                print(f" {ours / theirs:6.2f}x", flush=True)


if __name__ == "__main__":
    main()
