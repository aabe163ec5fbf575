"""python -m tools.soak: prints a table of figures, and exits with 1 if one misses its target."""

import argparse
import platform
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import anyio
import psutil

from lean_mcp.system import machine
from tools.soak.crashes import crashes
from tools.soak.figure import Figure
from tools.soak.mixed import mixed
from tools.soak.sharing import sharing
from tools.soak.site import Site
from tools.soak.throughput import throughput

_PARTS = ("sharing", "mixed", "crashes", "throughput")
_SPARE_SECONDS = 900  # For set-up, the short parts and the last calls.


def _site(folder: Path, name: str, *, lake: bool = True) -> Site:
    root = folder / name / "project"
    (root / "Lib").mkdir(parents=True)
    if lake:
        (root / "lakefile.toml").write_text('name = "lib"\n\n[[lean_lib]]\nname = "Lib"\n')
    return Site(root, idle_exit=0, socket_dir=folder / "sockets")


async def _part(name: str, folder: Path, args: argparse.Namespace) -> list[Figure]:
    if name == "crashes":
        # Without Lake a server is back at its writes sooner.
        lanes = range(min(machine.cores(), args.kills, 4))
        sites = [_site(folder, f"{name}{lane}", lake=False) for lane in lanes]
        return await crashes(sites, args.kills, args.limit, args.seed)
    site = _site(folder, name)
    if name == "mixed":
        return await mixed(site, args.clients, args.calls, args.limit, args.seed)
    if name == "throughput":
        return await throughput(site, args.seconds, args.peer)
    return await sharing(site)


async def _run(args: argparse.Namespace) -> int:
    load = psutil.getloadavg()[0]
    print(f"{platform.machine()}, {machine.cores()} cores, load {load:.1f} at start\n")
    print("| figure | measured | target |\n|---|---|---|", flush=True)
    met = True
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        anyio.fail_after(2 * args.limit + _SPARE_SECONDS),
    ):
        for name in dict.fromkeys(args.only):
            for figure in await _part(name, Path(folder).resolve(), args):
                print(figure.row(), flush=True)
                met &= figure.met
    return 0 if met else 1


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.soak", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--calls", type=int, default=20_000)
    parser.add_argument("--kills", type=int, default=100, help="of the server")
    parser.add_argument("--seconds", type=float, default=10, help="of snippets, for each server")
    parser.add_argument("--peer", type=Path, help="a virtual environment for lean-lsp-mcp")
    parser.add_argument(
        "--limit", type=float, default=300, help="seconds of calls, and of kills, at most"
    )
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(argv)
    if min(args.clients, args.kills) < 1 or args.calls < 10:
        parser.error("it needs a client, a kill and 10 calls")
    return anyio.run(_run, args)


if __name__ == "__main__":
    sys.exit(main())
