"""Times the steps of `lean_plan` in a small plan and in a large one, through a real MCP client.

    python -m tools.bench_plan PROJECT [--header "import Mathlib"] [--sizes 5 200]

Each plan is a tree with ten lemmas to a sketch, and half of its leaves are proved. The sizes take
turns, so that a busy machine slows both. Automation is off: its cost depends on the lemma alone.
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import anyio
from mcp import Client

from tools.soak.site import Site, call

_BRANCHES = 10


def _lemma(name: str, number: int, proof: str = "sorry") -> str:
    return f"theorem {name} (a b : Nat) (h : a ≤ b) : a < b + {number + 1} := {proof}\n"


def _sketch(name: str, number: int, children: dict[str, int]) -> str:
    stubs = "".join(_lemma(child, n) for child, n in children.items())
    uses = "".join(f"  have := {child} a b h\n" for child in children)
    return stubs + _lemma(name, number, f"by\n{uses}  omega")


async def _call(client: Client, tool: str, expected: str, **arguments: str) -> float:
    began = time.perf_counter()
    if not (reply := await call(client, tool, **arguments)).startswith(expected):
        raise SystemExit(f"{tool} was to answer {expected}: {reply}")
    return time.perf_counter() - began


async def _grow(client: Client, problem: str, size: int) -> list[int]:
    """Gives the leaves that are left open."""
    leaves = []
    for n in range(size + 1):
        below = range(n * _BRANCHES + 1, min((n + 1) * _BRANCHES, size) + 1)
        if below or n % 2:
            code = _sketch(f"g{n}", n, {f"g{k}": k for k in below})
            await _call(client, "lean_plan", "OPEN", problem=problem, goal=f"g{n}", code=code)
        else:
            leaves.append(n)
    return leaves


async def measure(site: Site, header: str, sizes: list[int], rounds: int) -> str:
    times: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory(dir=site.root, prefix="BenchPlan") as folder:
        async with site.stdio() as client:
            leaves = {}
            for size in sizes:
                path = Path(folder, f"Plan{size}.lean")
                path.write_text(f"{header}\n{_lemma('g0', 0)}", encoding="utf-8")
                await _call(client, "lean_problem", "OPEN", name=str(size), path=str(path))
                leaves[size] = await _grow(client, str(size), size)

            for turn in range(rounds):
                for size in sizes:
                    n, new = leaves[size][0], f"x{turn}"
                    children = {new: 1000 + turn, "never": 999}
                    for step, expected, arguments in (
                        (
                            "a sketch",
                            "OPEN",
                            {"goal": f"g{n}", "code": _sketch(f"g{n}", n, children)},
                        ),
                        ("a failed proof", "REJECTED", {"goal": new, "code": "rfl"}),
                        ("a proof", "OPEN", {"goal": new, "code": "omega"}),
                        ("one goal", "OPEN", {"goal": "never"}),
                        ("the outline", "OPEN", {}),
                    ):
                        took = await _call(
                            client, "lean_plan", expected, problem=str(size), **arguments
                        )
                        times[step][size].append(took)

            for size in sizes:
                for n in leaves[size]:
                    expected = "SOLVED" if n == leaves[size][-1] else "OPEN"
                    took = await _call(
                        client, "lean_plan", expected, problem=str(size), goal=f"g{n}", code="omega"
                    )
                times["the last proof, with assembly and the judge"][size].append(took)
    rows = [["median", *(f"{size} lemmas" for size in sizes)], ["---"] * (len(sizes) + 1)]
    for step, by_size in times.items():
        rows.append([step, *(f"{statistics.median(t) * 1000:.1f} ms" for t in by_size.values())])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("project", type=Path)
    parser.add_argument("--header", default="", help="the problem's imports")
    parser.add_argument("--sizes", type=int, nargs="+", default=[5, 200], help="each at least 2")
    parser.add_argument("--rounds", type=int, default=11, help="each adds a lemma to every plan")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as data:
        site = Site(args.project.resolve(), data_dir=data, plan_seconds=0, idle_exit=0)
        print(anyio.run(measure, site, args.header, args.sizes, args.rounds))


if __name__ == "__main__":
    main()
