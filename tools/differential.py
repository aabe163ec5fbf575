"""Edits files at random and compares every reply with what plain `lean --json` says.

python -m tools.differential --edits 2000 --seed 1
"""

import argparse
import json
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from uuid import uuid4

import anyio

from lean_mcp.api.compile import compile_file
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import Check
from lean_mcp.engine.source import Source
from lean_mcp.settings import Settings
from tools.edits import edited, generated_file

Message = tuple[int, int, int, int, str, str]
Oracle = Callable[[Workspace, Path], Awaitable[Counter[Message]]]

_EDITS_PER_FILE = 25
_LIBRARY_LINES = range(60, 260)


async def plain_lean(ws: Workspace, file: Path) -> Counter[Message]:
    toolchain = ws.project.toolchain
    # From stdin, so that the module has the name that the server gives a file outside a library.
    command = [str(toolchain.lean), "--json", "--stdin", "-DmaxErrors=0"]
    done = await anyio.run_process(
        command, input=file.read_bytes(), env=toolchain.env(), check=False
    )
    found: Counter[Message] = Counter()
    for message in map(json.loads, done.stdout.splitlines()):
        start, stop = message["pos"], message["endPos"] or message["pos"]
        place = (start["line"], start["column"] + 1, stop["line"], stop["column"] + 1)
        found[*place, message["severity"].removesuffix("rmation"), message["data"]] += 1
    return found


async def afresh(ws: Workspace, file: Path) -> Counter[Message]:
    """From a worker of its own that has never seen the text. It saves plain Lean's start-up."""
    source = Source(ws.read(file), file, document=f"afresh {uuid4()}")
    checked = await ws.engine.call(Check(), source, role="afresh")
    notes = [*checked.header, *(note for command in checked.commands for note in command.notes)]
    return Counter((n.line, n.column, n.end_line, n.end_column, n.severity, n.text) for n in notes)


async def disagreement(ws: Workspace, path: str, oracle: Oracle = plain_lean) -> str | None:
    """How the server's report on a file differs from the oracle's messages, if it does."""
    report = await compile_file(ws, path)
    if report.stopped:
        return report.stopped
    ours: Counter[Message] = Counter(
        (n.line, n.column, n.end_line, n.end_column, n.severity, n.text)
        for n in report.diagnostics
        if n.end_line  # The others are the server's own, such as the one for `#exit`.
    )
    theirs = await oracle(ws, ws.project.resolve(path))
    if ours == theirs:
        return None
    return f"only ours: {[*(ours - theirs)][:3]}\nonly Lean's: {[*(theirs - ours)][:3]}"


async def library_files(ws: Workspace) -> list[str]:
    """Short files of the toolchain's library that are mostly theorems."""
    folder = ws.project.toolchain.source_dirs[0] / "Init" / "Data"
    texts = (file.read_text(encoding="utf-8") for file in sorted(folder.rglob("*.lean")))
    return [t for t in texts if t.count("\n") in _LIBRARY_LINES and t.count("theorem ") > 12]


async def compare(
    ws: Workspace, rng: random.Random, original: str, edits: int, oracle: Oracle = plain_lean
) -> list[str]:
    """Makes a run of edits, some of them undoing or piling on others. Gives each disagreement."""
    file = ws.project.root / f"Edited{rng.randrange(1 << 30)}.lean"
    history = [original]
    problems = []
    for number in range(edits + 1):
        file.write_bytes(history[-1].encode())
        if problem := await disagreement(ws, file.name, oracle):
            for step, text in enumerate(history):
                file.with_suffix(f".{step}.lean").write_bytes(text.encode())
            problems.append(f"{file} after edit {number}: {problem}")
            break
        choice = rng.random()
        if choice < 0.25 and number:
            history.append(rng.choice([original, history[-2]]))
        else:
            text = edited(rng, history[-1])
            history.append(edited(rng, text) if choice > 0.85 else text)
    return problems


async def _run(seed: int, edits: int, library_share: float) -> int:
    root = Path(tempfile.mkdtemp(prefix="differential-"))
    rng = random.Random(seed)
    problems = 0
    async with Workspace.open(Settings(project=root)) as ws:
        library = await library_files(ws)
        for done in range(_EDITS_PER_FILE, edits + 1, _EDITS_PER_FILE):
            real = rng.random() < library_share
            # In a short file, an edit is likelier to hit what another command silently needs.
            text = rng.choice(library) if real else generated_file(rng, rng.choice([2, 2, 4, 18]))
            for problem in await compare(ws, rng, text, _EDITS_PER_FILE):
                problems += 1
                print(problem)
            print(f"{done} edits, {problems} disagreements{' (library)' * real}", flush=True)
    return problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--library", type=float, default=0.3, help="share of library files")
    args = parser.parse_args()
    sys.exit(1 if anyio.run(_run, args.seed, args.edits, args.library) else 0)


if __name__ == "__main__":
    main()
