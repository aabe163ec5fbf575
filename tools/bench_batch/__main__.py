"""`python -m tools.bench_batch`: each rate includes start-up, and each answer is checked."""

import argparse
import random
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import anyio

from lean_mcp.system import machine
from tools.bench_batch import real
from tools.bench_batch.checkers import Bench, open_project
from tools.bench_batch.workloads import WORKLOADS, Sample, short

_COLD_ROWS = 16


def _rate(
    name: str, run: Callable[[Sequence[Sample]], Sequence[bool | None]], rows: list[Sample]
) -> float:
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


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.bench_batch", description=__doc__)
    parser.add_argument("--project", type=Path, help="if it has Mathlib, the rows import that")
    parser.add_argument("--rows", type=int, default=512, help="for each workload")
    parser.add_argument("--only", choices=[*WORKLOADS, "memory"])
    parser.add_argument("--peer-python", help="a Python that has lean-interact")
    parser.add_argument("--repl", type=Path, help="lean-interact's REPL, built with the same Lean")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--attempts", type=Path, help="a set with real attempts, to use instead")
    parser.add_argument("--timeout", type=float, default=20, help="for each real attempt")
    parser.add_argument("--through", nargs="+", choices=real.WAYS, default=["batch"])
    args = parser.parse_args()
    if bool(args.repl) != bool(args.peer_python):
        parser.error("--repl and --peer-python go together")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(*anyio.run(open_project, args.project), Path(folder), args)
        if args.attempts:
            real.compare(bench)
            return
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
