"""Changes a number or a relation in each theorem of some files, and looks for a counterexample.

python -m tools.mutants PROJECT FILE... --seconds 2

Not every mutant is false, so the count is for comparing versions. The theorems as written are
searched too, which shows the cost when there is nothing to find.
"""

import argparse
import random
import re
import statistics
import time
from dataclasses import replace
from pathlib import Path

import anyio

from lean_mcp.api.compile import plain_report
from lean_mcp.api.counterexample import counterexample
from lean_mcp.api.outline import declarations
from lean_mcp.api.workspace import Workspace
from lean_mcp.settings import Settings

_SPOT = re.compile(r"(?<=[ (])(\d+(?![\w.])|[≤<≥>](?= )|[+-](?= )|\+\+(?= ))")
_OTHER = {"≤": "<", "<": "≤", "≥": ">", ">": "≥", "+": "-", "-": "+"}


def mutant(statement: str) -> str | None:
    spots = list(_SPOT.finditer(statement))
    if not spots:
        return None
    spot = random.Random(statement).choice(spots)
    new = str(int(spot[0]) + 1) if spot[0].isdigit() else _OTHER.get(spot[0], "++ List.reverse")
    return statement[: spot.start()] + new + statement[spot.end() :]


async def search_file(ws: Workspace, path: str, seconds: float) -> list[tuple[bool, bool, float]]:
    """For each search: whether it was of a mutant, whether it found values, and its seconds."""
    source = ws.source(path)
    data, pairs = source.text.encode(), []
    for found in reversed(await declarations(ws, source)):
        head = re.match(r"theorem (\S+)(.*)", data[found.head : found.body].decode(), re.DOTALL)
        if head and (changed := mutant(head[2])):
            twin = f":= sorry\ntheorem {head[1]}_mutant{changed} := sorry\n"
            data = data[: found.body] + twin.encode() + data[found.end :]
            pairs.append(found.name)
    source = replace(source, text=data.decode())
    notes = (await plain_report(ws, source)).diagnostics
    broken = {note.declaration for note in notes if note.severity == "error"}
    results = []
    for name in pairs:
        both = (name, f"{name}_mutant")
        for theorem in () if broken.intersection(both) else both:
            start = time.monotonic()
            values = await counterexample(ws, source, theorem, seconds=seconds)
            results.append((theorem != name, values is not None, time.monotonic() - start))
            print(f"{results[-1][2]:.2f} s {theorem}: {values}", flush=True)
    return results


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--seconds", type=float, default=2)
    args = parser.parse_args()
    async with Workspace.open(Settings(project=args.project, hint_wait=0)) as ws:
        results = [r for path in args.files for r in await search_file(ws, path, args.seconds)]
    for mutated, label in ((True, "mutants"), (False, "as written")):
        own = [(found, seconds) for kind, found, seconds in results if kind == mutated]
        times = [seconds for _, seconds in own]
        print(
            f"{label}: {sum(found for found, _ in own)} of {len(own)} refuted, median "
            f"{statistics.median(times):.2f} s, mean {statistics.mean(times):.2f} s"
        )


if __name__ == "__main__":
    anyio.run(main)
