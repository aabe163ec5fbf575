"""Real attempts through each interface, beside the peer. All the answers are compared."""

import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import TypeVar

import anyio
from anyio.to_thread import run_sync

from lean_mcp import Lean, Reward, sets
from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems import submit
from lean_mcp.problems.rows import Result
from lean_mcp.sdk.blocking import shared
from lean_mcp.settings import Settings
from tools.bench_batch.checkers import Bench
from tools.bench_batch.workloads import Sample
from tools.soak.site import Site

T = TypeVar("T")

_SLOW_FLAGS = ("--all-reasons", "--no-reuse", "--no-native-tactics")
_STEP_ROWS = 256
"""A reward is asked for this many rows at once, as in a step of training."""


def compare(bench: Bench) -> None:
    samples = anyio.run(_read, bench)
    print(f"{len(samples)} attempts at {len({s.statement for s in samples})} valid statements")
    first: list[Result] = []
    for way in bench.args.through:
        results = _timed(way, partial(WAYS[way], bench), samples)
        timeouts = sum(map(_timed_out, results))
        print(f"    {dict(Counter(result.verdict for result in results))}, {timeouts} timed out")
        first = first or results
        _differences(samples, first, [r.verdict for r in first], [_answer(r) for r in results])
    if bench.args.repl:
        valid = _timed("lean-interact", partial(bench.peer, "incremental"), samples)
        print(f"    {valid.count(True)} compile, {valid.count(None)} timed out")
        _differences(samples, first, [r.compiles for r in first], valid)


async def _read(bench: Bench) -> list[Sample]:
    """Those whose statement is valid, since the peer has no way to skip the others."""
    samples, valid = [], dict[str, bool]()
    async with Workspace.open(Settings(project=bench.project.root)) as ws:
        async for task in sets.read(ws, bench.args.attempts):
            if isinstance(task, sets.BadRow) or task.code is None:
                continue
            if task.statement not in valid:
                valid[task.statement] = False
                with suppress(LeanMcpError):
                    await submit.prepare(ws, statement=task.statement, code=task.code)
                    valid[task.statement] = True
            if valid[task.statement]:
                samples.append(Sample(task.id, task.statement, task.code, right=False))
    return samples


def _timed(name: str, run: Callable[[list[Sample]], T], samples: list[Sample]) -> T:
    began = time.perf_counter()
    answers = run(samples)
    seconds = time.perf_counter() - began
    print(f"  {name:<16}{seconds:8.1f} s {len(samples) / seconds:7.2f} rows/s", flush=True)
    return answers


def _timed_out(result: Result) -> bool:
    return any(reason.rule == "timeout" for reason in result.reasons)


def _answer(result: Result) -> str | None:
    return None if _timed_out(result) else result.verdict


def _differences(
    samples: list[Sample], first: list[Result], ours: Sequence[object], theirs: Sequence[object]
) -> None:
    """Lists the rows on which two runs disagree. None in `theirs` is a timeout."""
    for n, (result, one, other) in enumerate(zip(first, ours, theirs, strict=True)):
        if one != other and (other is not None or result.compiles):
            was = "a timeout" if _timed_out(result) else one
            now = "a timeout" if other is None else other
            print(f"    row {n + 1}, {samples[n].id}: {now}, against {was} in the first run")


def _batch(bench: Bench, samples: list[Sample], *flags: str) -> list[Result]:
    return bench.batch(samples, f"--timeout={bench.args.timeout}", *flags, watch_memory=True)


def _slow_path(bench: Bench, samples: list[Sample]) -> list[Result]:
    """Each attempt is run whole and as it is written, and the input is shuffled."""
    order = random.Random(bench.args.seed).sample(range(len(samples)), len(samples))
    results = _batch(bench, [samples[n] for n in order], *_SLOW_FLAGS)
    return [result for _, result in sorted(zip(order, results, strict=True))]


def _judge_all(bench: Bench, samples: list[Sample]) -> list[Result]:
    with Lean(bench.project.root, data_dir=bench.folder) as lean:
        return lean.judge_all(map(asdict, samples), timeout=bench.args.timeout)


def _in_steps(reward: Reward, samples: list[Sample]) -> list[Result]:
    steps = (samples[at : at + _STEP_ROWS] for at in range(0, len(samples), _STEP_ROWS))
    asked = (
        ([s.statement for s in step], [f"```lean\n{s.code}\n```" for s in step]) for step in steps
    )
    return [result for step in asked for result in reward.judge(*step)]


def _reward(bench: Bench, samples: list[Sample]) -> list[Result]:
    root, timeout = bench.project.root, bench.args.timeout
    with shared(root, data_dir=bench.folder):
        return _in_steps(Reward(root, timeout=timeout, data_dir=bench.folder), samples)


def _http(bench: Bench, samples: list[Sample]) -> list[Result]:
    async def served() -> list[Result]:
        async with Site(bench.project.root, data_dir=str(bench.folder), share=False).http() as web:
            reward = Reward(url=web.url, token=web.token, timeout=bench.args.timeout)
            return await run_sync(_in_steps, reward, samples)

    return anyio.run(served)


WAYS: dict[str, Callable[[Bench, list[Sample]], list[Result]]] = {
    "batch": _batch,
    "judge_all": _judge_all,
    "reward": _reward,
    "http": _http,
    "slow": _slow_path,
}
