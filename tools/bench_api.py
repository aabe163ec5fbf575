"""Times the Python API, rewards, the HTTP routes and the Dojo adapter, and checks every answer.

Prints a Markdown table. All but the first row are on a warm pool.
"""

import argparse
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

import anyio
import httpx

from lean_mcp import AsyncLean, Lean, Reward
from lean_mcp.sdk.blocking import shared
from tools.bench_batch.workloads import Sample, groups, short
from tools.soak.site import Site

T = TypeVar("T")

_WARM_UP = 2
_GROUP = 32


async def _library_imports(lean: AsyncLean) -> str:
    return lean.workspace.library_imports()


def report(job: str, items: Iterable[T], right: Callable[[T], bool], skip: int = _WARM_UP) -> None:
    seconds = []
    for item in items:
        began = time.perf_counter()
        if not right(item):
            raise SystemExit(f"A wrong answer in: {job}")
        seconds.append(time.perf_counter() - began)
    median = statistics.median(seconds[skip:])
    print(f"| {job} | {median * 1000:,.0f} ms | {len(seconds[skip:])} |", flush=True)


def in_process(lean: Lean, reward: Reward, ones: list[Sample], many: list[list[Sample]]) -> None:
    def rewarded(group: list[Sample]) -> bool:
        completions = [f"```lean4\n{sample.code}```" for sample in group]
        scores = reward(completions, statement=[sample.statement for sample in group])
        return scores == [sample.right for sample in group]

    report("`check` of a one-line proof", ones, lambda s: lean.check(s.code).status == "PASS")
    report("`judge` of it", ones, lambda s: lean.judge(s.statement, s.code).solved)
    report(f"`Reward` for {_GROUP} attempts that share four lemmas", many, rewarded)


def dojo(lean: Lean, ones: list[Sample]) -> None:
    os.environ.pop("GITHUB_ACCESS_TOKEN", None)
    from lean_mcp.dojo import Dojo

    opened = []

    def enter(sample: Sample) -> bool:
        proof = sample.code.rpartition(":= by\n")[2]
        opened.append((*Dojo(sample.statement, lean=lean).__enter__(), proof))
        return True

    report("opening a `Dojo`", ones, enter)
    step = "have extra : 1 = 1 := rfl"
    report("a cheap `run_tac`", opened, lambda o: "extra" in str(o[0].run_tac(o[1], step)))
    report(
        "the last `run_tac`, with the judge",
        opened,
        lambda o: bool(o[0].run_tac(o[1], o[2])) and o[0].is_successful,
    )


def over_http(http: httpx.Client, ones: list[Sample], many: list[list[Sample]]) -> None:
    def checked(samples: Sequence[Sample]) -> bool:
        snippets = [{"id": str(n), "code": sample.code} for n, sample in enumerate(samples)]
        results = http.post("/api/check", json={"snippets": snippets}).json()["results"]
        said = [result["response"].get("messages", []) for result in results]
        valid = [all(message["severity"] != "error" for message in found) for found in said]
        return valid == [sample.right for sample in samples]

    def judged(samples: Sequence[Sample]) -> bool:
        rows = [{"statement": sample.statement, "code": sample.code} for sample in samples]
        results = http.post("/api/verdict", json={"rows": rows}).json()["results"]
        return [r["verdict"] == "ACCEPTED" for r in results] == [s.right for s in samples]

    for route, right in (("/api/check", checked), ("/api/verdict", judged)):
        report(f"`{route}` of a one-line proof", ([sample] for sample in ones), right)
        report(f"`{route}` of the {_GROUP} attempts", many, right)


async def serve(site: Site, ones: list[Sample], many: list[list[Sample]]) -> None:
    async with site.http() as web:
        url, headers = web.url.removesuffix("/mcp"), {"Authorization": f"Bearer {web.token}"}
        with httpx.Client(base_url=url, headers=headers, timeout=600, trust_env=False) as http:
            over_http(http, ones, many)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.bench_api", description=__doc__)
    parser.add_argument("--project", type=Path, required=True, help="a built Lake project")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    project, rng = args.project.resolve(), random.Random(args.seed)
    print("| call | median | samples |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as data:
        with Lean(project, data_dir=data) as lean:  # The first start may have to build.
            header = lean.run(_library_imports)
            ones = short(header, 24 + _WARM_UP, rng)
            lean.judge(ones[0].statement, ones[0].code)
        attempts = groups(header, _GROUP * (6 + _WARM_UP), rng)
        many = [attempts[at : at + _GROUP] for at in range(0, len(attempts), _GROUP)]

        def cold(sample: Sample) -> bool:
            with Lean(project, data_dir=data) as lean:
                return lean.judge(sample.statement, sample.code).solved

        report("opening `Lean`, a first `judge`, and closing", ones[:3], cold, skip=0)
        with shared(project, data_dir=data) as lean:
            in_process(lean, Reward(project, data_dir=data), ones, many)
            if find_spec("lean_dojo"):
                dojo(lean, short(header, 12 + _WARM_UP, rng))  # As many as a worker keeps.
        anyio.run(serve, Site(project, data_dir=data, share=False), ones, many)


if __name__ == "__main__":
    main()
