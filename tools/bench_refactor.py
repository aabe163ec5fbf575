"""Renames and moves random declarations of a Lake project, through a real MCP client.

    python -m tools.bench_refactor PROJECT [--renames 100] [--moves 30] [--batch 25] [--seed 0]

It works on a copy beside the project. The changes add up, and a real `lake build` follows each
batch. The exit status is 1 if one fails, or if a refusal changed a file.

One rename in ten is to another namespace. A move is drawn from those that the `.ilean` files show
to need no cycle: to a new file half of the time, and else to a file that is there.
"""

import argparse
import json
import random
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import anyio
import psutil
from mcp import Client

from lean_mcp.api.refactoring.project_files import closure
from lean_mcp.project.project import Project
from lean_mcp.settings import Settings
from tools.bench_project.workbench import copy_of
from tools.lake_build import lake_build
from tools.soak.site import Site, call, family

_IMPORT = re.compile(r"^(?:\w+ )*import (?:all )?(\S+)", re.MULTILINE)


@dataclass(eq=False)
class _Drawn:
    name: str
    module: str
    lines: range
    needs: set["_Drawn"] = field(default_factory=set)


class _BuiltProject:
    """The declarations of the last build that have a written name, and their uses of each other."""

    def __init__(self, project: Project) -> None:
        self._project = project
        found = (file for folder in project.own_lib_dirs for file in folder.rglob("*.ilean"))
        ileans = [json.loads(file.read_bytes()) for file in sorted(found)]
        self.paths = {i["module"]: p for i in ileans if (p := project.source_of(i["module"]))}
        ileans = [ilean for ilean in ileans if ilean["module"] in self.paths]
        self._in: dict[str, list[_Drawn]] = defaultdict(list)
        for ilean in ileans:
            module = ilean["module"]
            text = self.paths[module].read_text().split("\n")
            for name, at in sorted(ilean["decls"].items(), key=lambda item: item[1]):
                short = name.removeprefix(f"_private.{module}.0.")
                written = text[at[4]][at[5] : at[7]].endswith(short.rpartition(".")[2])
                if written and not self._at(module, at[4]):
                    self._in[module].append(_Drawn(short, module, range(at[0], at[2] + 1)))
        self.all = [drawn for listed in self._in.values() for drawn in listed]
        references = [(i["module"], *item) for i in ileans for item in i["references"].items()]
        homes = {k: self._at(m, r["definition"][0]) for m, k, r in references if r["definition"]}
        for module, key, places in references:
            for line, *_ in places["usages"]:
                if (used := homes.get(key)) and (user := self._at(module, line)) and user != used:
                    user.needs.add(used)

    def _at(self, module: str, line: int) -> _Drawn | None:
        return next((drawn for drawn in self._in[module] if line in drawn.lines), None)

    def targets(self, moved: _Drawn, new: str) -> list[str]:
        """The modules that it can go to without a cycle. `new` is one that is not there yet."""
        imports = {m: _IMPORT.findall(path.read_text()) for m, path in self.paths.items()}
        needed = {drawn.module for drawn in moved.needs}
        users = {drawn.module for drawn in self.all if moved in drawn.needs}

        def possible(target: str) -> bool:
            tops = [*(needed - {target}), *imports.get(target, ())]
            return closure(tops, lambda m: imports.get(m, ())).isdisjoint({target, *users})

        others = sorted({drawn.module for drawn in self.all} - {moved.module})
        return list(filter(possible, [new, *others]))

    def renames(self, rng: random.Random, count: int) -> Iterator[dict[str, str]]:
        left = rng.sample(self.all, len(self.all))
        while left and (count := count - 1) >= 0:
            drawn = left.pop()
            # A type takes its namespace along, so the names in that are out of date.
            left = [other for other in left if not other.name.startswith(f"{drawn.name}.")]
            space, dot, word = drawn.name.rpartition(".")
            to = f"{space}{dot}{rng.choice([word, word[:3]]).strip('«»')}_{rng.randrange(1000)}"
            if rng.random() < 0.1:
                to = f"{space}{dot}Renamed.{word}"
            yield {"action": "rename", "name": drawn.name, "to": to, "path": self._path(drawn)}

    def moves(self, rng: random.Random, count: int) -> Iterator[dict[str, str]]:
        for _ in range(count):
            last = f"Moved{rng.randrange(10**6)}"
            able = [drawn for drawn in self.all if self.targets(drawn, last)]
            drawn = rng.choice(able)
            targets = self.targets(drawn, last)
            target = last if last in targets and rng.random() < 0.5 else rng.choice(targets)
            folder = self.paths[drawn.module].with_suffix("")
            path = self.paths.get(target) or folder / f"{last}.lean"
            to = self._project.display(path)
            before = self.paths[drawn.module].read_bytes()
            yield {"action": "move", "name": drawn.name, "to": to, "path": self._path(drawn)}
            if before != self.paths[drawn.module].read_bytes():
                drawn.module = f"{drawn.module}.{last}" if target == last else target
                self.paths[drawn.module] = path

    def _path(self, drawn: _Drawn) -> str:
        return self._project.display(self.paths[drawn.module])


def _texts(project: Project) -> dict[Path, bytes]:
    return {file: file.read_bytes() for file in project.layout.lean_files(project.root)}


async def _build(project: Project) -> _BuiltProject:
    began = time.perf_counter()
    if not (build := await lake_build(project.toolchain, project.root)).succeeded:
        raise SystemExit(f"lake build failed:\n{build.log[-4000:]}")
    print(f"lake build passed in {time.perf_counter() - began:.1f} s", flush=True)
    return _BuiltProject(project)


def _cpu_seconds(server: int) -> float:
    """With that of its processes, also of those that have ended."""
    total = 0.0
    for process in family(server):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


async def _timed(
    client: Client, server: int, project: Project, arguments: dict[str, str]
) -> tuple[float, float] | None:
    """The seconds of the clock and of the processor. None if it was refused."""
    before, spent, began = _texts(project), _cpu_seconds(server), time.perf_counter()
    reply = await call(client, "lean_refactor", **arguments)
    seconds, done = time.perf_counter() - began, reply.startswith(("PASS", "SORRY"))
    told, cpu = reply.split()[0] if done else reply, _cpu_seconds(server) - spent
    print(
        f"{seconds:6.1f} s {cpu:6.1f} s of CPU  {' '.join(arguments.values())}: {told}", flush=True
    )
    if done == (before == _texts(project)):
        raise SystemExit("The files do not agree with that reply.")
    return (seconds, cpu) if done else None


async def _measure(root: Path, data: Path, args: argparse.Namespace) -> None:
    project = await Project.open(Settings(project=root, data_dir=data), lambda _: None)
    await project.current_layout(lambda _: None)
    rng, built, rows = random.Random(args.seed), await _build(project), []
    able = sum(bool(built.targets(drawn, "")) for drawn in built.all)
    print(f"{len(built.all)} declarations, of which {able} can move without a cycle", flush=True)
    # Work in the background would be charged to the next call. Lake builds once for each batch.
    site = Site(root, data_dir=data, watch=False, snapshot_mb=0, idle_exit=0)
    async with site.stdio() as client:
        await call(client, "lean_compile")
        [server] = await site.servers()
        jobs = {_BuiltProject.renames: args.renames, _BuiltProject.moves: args.moves}
        for draw, total in jobs.items():
            times: list[tuple[float, float] | None] = []
            end = time.monotonic() + 60 * args.minutes
            while len(times) < total and time.monotonic() < end:
                for arguments in draw(built, rng, min(args.batch, total - len(times))):
                    times.append(await _timed(client, server["pid"], project, arguments))
                    if time.monotonic() >= end:
                        break
                built = await _build(project)
            if done := [pair for pair in times if pair]:
                columns = zip(*done, strict=True)
                spread = " | ".join(f"{median(c):.1f} s, at most {max(c):.1f}" for c in columns)
                rows.append(f"| {draw.__name__} | {len(done)} of {len(times)} | {spread} |")
    print("| | carried out | median time | median CPU time |\n|---|---|---|---|", *rows, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.bench_refactor", description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--renames", type=int, default=100)
    parser.add_argument("--moves", type=int, default=30)
    parser.add_argument("--batch", type=int, default=25, help="changes to one `lake build`")
    parser.add_argument("--minutes", type=float, default=600, help="at most, for each action")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with copy_of(args.project.resolve()) as root, tempfile.TemporaryDirectory() as data:
        anyio.run(_measure, root, Path(data), args)


if __name__ == "__main__":
    main()
