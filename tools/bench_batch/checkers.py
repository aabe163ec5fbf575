"""The ways to check a list of rows that the benchmarks compare."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil
from pydantic import TypeAdapter

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.judges import build_judge
from lean_mcp.problems.rows import Result
from lean_mcp.project.header import Header
from lean_mcp.project.project import Project
from lean_mcp.settings import Settings
from lean_mcp.system import machine
from tools.bench_batch.workloads import Sample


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

    def batch(
        self, samples: Sequence[Sample], *flags: str, watch_memory: bool = False
    ) -> list[Result]:
        out = self.folder / "out.jsonl"
        out.unlink(missing_ok=True)
        given = [self._write(samples), "--out", out, "--project", self.project.root, *flags]
        command = [sys.executable, "-m", "lean_mcp", "batch", *map(str, given)]
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
            if watch_memory:
                _print_memory(process, out, len(samples))
        with out.open() as lines:
            return [*map(TypeAdapter(Result).validate_json, lines)]

    def ours(self, samples: Sequence[Sample], watch_memory: bool = False) -> list[bool]:
        return [result.solved for result in self.batch(samples, watch_memory=watch_memory)]

    def cold(self, samples: Sequence[Sample]) -> list[bool]:
        toolchain = self.project.toolchain
        env = toolchain.env() | {"LEAN_PATH": os.pathsep.join(map(str, self.project.lean_path))}

        def compiles(sample: Sample) -> bool:
            command = [str(toolchain.lean), *self.options, "--stdin"]
            done = subprocess.run(command, input=sample.code.encode(), env=env, capture_output=True)
            return done.returncode == 0

        with ThreadPoolExecutor(machine.cores()) as threads:
            return list(threads.map(compiles, samples))

    def peer(self, mode: str, samples: Sequence[Sample]) -> list[bool | None]:
        """None for a row that timed out."""
        script = Path(__file__).with_name("peer.py")
        given = [self.project.root, self.args.repl, machine.cores(), self._write(samples), mode]
        given.append(self.args.timeout)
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


async def open_project(root: Path | None) -> tuple[Project, str, list[str]]:
    """Builds our two programs first: that is done once for a toolchain, as is the peer's REPL."""
    async with Workspace.open(Settings(project=root)) as ws:
        project = ws.project
        await ws.engine.backend()
        await build_judge(project, ws.progress)
        options = (await project.setup(Header(False, ()), None, ws.progress)).options
        flags = [f"-D{name}={json.dumps(value)}" for name, value in options.items()]
        return project, ws.library_imports(), flags
