"""Compiles random files of a Lake project, and compares the messages with those of `lake build`.

python -m tools.against_lake PROJECT --files 200 --broken 40 --seed 1

Only modules that are built are drawn, so Lake replays their messages from its traces. Good
libraries have few messages, so `--broken` also has both compile copies with random edits. Each copy
stands beside its original while it is compiled, and is then deleted with what Lake built of it.
"""

import argparse
import os
import random
import sys
from collections import Counter
from pathlib import Path

import anyio

from lean_mcp.api.compile import compile_file
from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import module_name
from lean_mcp.project.project import Project
from lean_mcp.settings import Settings
from tools.edits import edited
from tools.lake_build import Messages, as_lakes, lake_build

_EDITS = 4


def built_modules(project: Project) -> dict[Path, tuple[str, ...]]:
    """The root package's built modules, by source file."""
    lakefile = project.layout.lakefile
    if lakefile is None:
        raise LeanMcpError(f"{project.root} is not a Lake project.")
    folder = lakefile.build_dir / "lib" / "lean"
    modules = (file.relative_to(folder).with_suffix("").parts for file in folder.rglob("*.olean"))
    sources = ((project.source_of(module_name(parts)), parts) for parts in sorted(modules))
    return {file: parts for file, parts in sources if file and lakefile.owners(file)}


async def lakes(project: Project, modules: dict[Path, tuple[str, ...]]) -> dict[Path, Messages]:
    targets = [f"+{module_name(parts)}" for parts in modules.values()]
    build = await lake_build(project.toolchain, project.root, *targets)
    return {file: build.messages[os.path.relpath(file, project.root)] for file in modules}


async def agrees(ws: Workspace, file: Path, theirs: Messages) -> bool:
    """Prints how the server's messages differ from Lake's, if they do."""
    report = await compile_file(ws, str(file))
    ours = as_lakes(report.diagnostics)
    # Lean gives up on a file after 100 errors, and the server goes on.
    if cut := [message for message in theirs if "option `maxErrors`" in message[3]]:
        theirs = theirs - Counter(cut)
        ours &= theirs
    if ours == theirs and not report.stopped:
        return True
    print(f"{file}: {report.status} {report.stopped}")
    print(f"  only ours: {[*(ours - theirs)][:3]}\n  only Lake's: {[*(theirs - ours)][:3]}")
    return False


async def broken_agrees(
    ws: Workspace, file: Path, parts: tuple[str, ...], rng: random.Random
) -> tuple[bool, int]:
    """Also gives the number of Lake's messages. A copy that disagrees is kept."""
    project = ws.project
    copy = file.with_stem(f"{file.stem}Broken{rng.randrange(1 << 30)}")
    text = file.read_text(encoding="utf-8")
    for _ in range(_EDITS):
        text = edited(rng, text)
    with copy.open("x", encoding="utf-8") as new:
        new.write(text)
    same = True
    try:
        theirs = (await lakes(project, {copy: (*parts[:-1], copy.stem)}))[copy]
        same = await agrees(ws, copy, theirs)
        return same, theirs.total()
    finally:
        if same:
            copy.unlink()
        assert project.layout.lakefile is not None
        for output in project.layout.lakefile.build_dir.rglob(f"{copy.stem}.*"):
            output.unlink()


async def compare(ws: Workspace, files: int, broken: int, seed: int) -> int:
    """Prints each disagreement and a summary. Gives the number of files that disagree."""
    rng = random.Random(seed)
    project = ws.project
    modules = built_modules(project)
    if not modules:
        raise LeanMcpError(f"Nothing is built in {project.root}. Run `lake build` there.")
    chosen = rng.sample(sorted(modules), min(files, len(modules)))
    expected = await lakes(project, {file: modules[file] for file in chosen}) if chosen else {}
    intact = [(await agrees(ws, file, said), said.total()) for file, said in expected.items()]
    # A copy of a library's root would be in no library.
    inner = sorted(file for file, parts in modules.items() if len(parts) > 1)
    victims = rng.sample(inner, min(broken, len(inner)))
    copies = [await broken_agrees(ws, file, modules[file], rng) for file in victims]
    for kind, results in (("files", intact), ("broken copies", copies)):
        same, messages = sum(r[0] for r in results), sum(r[1] for r in results)
        print(f"{same} of {len(results)} {kind} agree; Lake gave {messages} messages")
    return sum(not same for same, _ in intact + copies)


async def _run(args: argparse.Namespace) -> int:
    async with Workspace.open(Settings(project=args.project, hint_wait=0)) as ws:
        return await compare(ws, args.files, args.broken, args.seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--files", type=int, default=200)
    parser.add_argument("--broken", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    try:
        sys.exit(1 if anyio.run(_run, parser.parse_args()) else 0)
    except LeanMcpError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
