"""Checks that what `lean_try` calls solved compiles when it is pasted, in Lean's own library.

    python -m tools.pasting --places 300 --seed 1

A place is a proof term, some tactics that close a goal, or the steps of a `conv` block. Most are
blanked to `sorry`, and the rest are left as they are. An MCP client tries the original text, two
awkward rewordings of it and two other tactics. Plain `lean` then compiles each paste in the file.
"""

import argparse
import json
import random
import re
import sys
import tempfile
import textwrap
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path

import anyio

from lean_mcp.api.workspace import Workspace
from lean_mcp.settings import Settings
from tools.soak.site import Site, call

Ask = Callable[..., Awaitable[str]]

_REWORDINGS = (
    "all_goals\n{0}",
    "first\n| fail_if_success skip\n|\n{0}",
    "skip\n{1}",
    "skip; ({2})",
    "{1} -- done",
)
_OTHERS = ("omega", "simp_all", "all_goals simp", "first | rfl | assumption", "exists 0", "trivial")
_SETTINGS = {
    "conv": ("convSeq1Indented",),
    "calc": ("calcSteps",),
    "<;>": ("tactic_<;>_",),
    "⟨⟩": ("anonymousCtor",),
    "bullet": ("cdot",),
    "case": ("inductionAlt", "matchAlt", "case"),
    "field": ("structInstField",),
    "argument": ("app", "rwRule", "simpLemma"),
}
_SOLVED = re.compile(r"^(\d+) solved .*(?:\n(?!\d+ |tried at ).*)*", re.M)
_RANGE = re.compile(r"replaces (\d+):(\d+)-(\d+):(\d+)")


@dataclass(frozen=True)
class Edit:
    start: int
    stop: int
    text: str


@dataclass(frozen=True)
class Place:
    """Offsets count characters."""

    command: int
    kind: str
    setting: str
    start: int
    stop: int


def applied(text: str, *edits: Edit) -> str:
    for edit in sorted(edits, key=lambda edit: -edit.start):
        text = text[: edit.start] + edit.text + text[edit.stop :]
    return text


def offset(text: str, line: int, column: int) -> int:
    return sum(len(row) + 1 for row in text.split("\n")[: line - 1]) + column - 1


def pastes(reply: str, tactics: list[str], text: str, start: int) -> dict[int, Edit]:
    """What a reader of the reply would do to `text`, for the index of each solved tactic.

    `start` is the offset of the `sorry`, if the place is one.
    """
    found = {}
    for row in _SOLVED.finditer(reply):
        index, (head, _, paste) = int(row[1]) - 1, row[0].partition("\n  paste:")
        span = start, start + len("sorry")
        if over := _RANGE.search(head):
            line, column, end_line, end_column = map(int, over.groups())
            span = offset(text, line, column), offset(text, end_line, end_column)
        found[index] = Edit(*span, paste.lstrip() or tactics[index])
    return found


async def _lean(lean: Path, *arguments: str | Path) -> tuple[bool, str]:
    env = {"LEAN_SYSROOT": str(lean.parents[1])}
    done = await anyio.run_process([lean, *arguments], check=False, env=env)
    return done.returncode == 0, done.stdout.decode()


async def _places(lean: Path, file: Path) -> list[Place]:
    data, found = file.read_bytes(), []
    ran, lines = await _lean(lean, "--run", Path(__file__).with_name("places.lean"), file)
    if not ran:
        raise RuntimeError(f"places.lean failed on {file.name}:\n{lines}")
    for row in map(json.loads, lines.splitlines()):
        near = (name for up in row["within"][:5] for name, ups in _SETTINGS.items() if up in ups)
        start, stop = (len(data[: row[end]].decode()) for end in ("start", "stop"))
        found.append(Place(row["command"][0], row["kind"], next(near, "plain"), start, stop))
    return found


def _right_texts(text: str, place: Place, rng: random.Random) -> list[str]:
    column = place.start - text.rfind("\n", 0, place.start) - 1
    own = textwrap.dedent(" " * column + text[place.start : place.stop])
    if place.kind == "term":
        own = f"exact\n{textwrap.indent(own, '  ')}" if "\n" in own else f"exact {own}"
    elif place.kind == "conv":
        own += "\nall_goals rfl"
    forms = textwrap.indent(own, "  "), own, textwrap.indent(own, " " * 7).lstrip()
    return [own, *(rewording.format(*forms) for rewording in rng.sample(_REWORDINGS, 2))]


async def _try(
    ask: Ask, file: Path, text: str, place: Place, rng: random.Random, tally: Counter[str]
) -> list[Edit]:
    """The pastes that were offered, as edits of the unblanked text."""
    blank = place.kind == "term" or (place.kind == "tactic" and rng.random() < 0.8)
    shown = applied(text, Edit(place.start, place.stop, "sorry")) if blank else text
    file.write_text(shown, encoding="utf-8")
    if blank and not (await ask("lean_compile", path=str(file))).startswith("SORRY"):
        tally["skipped, as the file fails with `sorry` there"] += 1
        return []
    right = _right_texts(text, place, rng)
    tactics = [*right, *rng.sample(_OTHERS, 2)]
    line, column = (
        text.count("\n", 0, place.start) + 1,
        place.start - text.rfind("\n", 0, place.start),
    )
    reply = await ask("lean_try", path=str(file), line=line, column=column, tactics=tactics)
    offered = pastes(reply, tactics, shown, place.start)
    missed = [i + 1 for i in range(len(right)) if i not in offered]
    tally.update(["places", f"places: {place.kind}", f"places in: {place.setting}"])
    tally["places that are no `sorry`"] += not blank
    tally["right texts"] += len(right)
    tally["right texts not solved"] += len(missed)
    tally["pastes that differ from what was sent"] += reply.count("\n  paste:")
    if missed:
        print(f"{file.name}:{line}:{column} missed {missed}\n{right[0]}\n{reply[:900]}\n")
    shift = len(text) - len(shown)
    return [Edit(edit.start, edit.stop + shift, edit.text) for edit in offered.values()]


async def _confirm(lean: Path, file: Path, text: str, edits: list[Edit]) -> int:
    """How many of these pastes fail. They are in different declarations, so one run can tell."""
    file.write_text(applied(text, *edits), encoding="utf-8")
    passes, said = await _lean(lean, file)
    if passes and "sorry" not in said:
        return 0
    if not edits[1:]:
        print(f"WRONG in {file.name}:\n{edits[0].text}\n{said[:900]}\n")
        return 1
    return sum([await _confirm(lean, file, text, [edit]) for edit in edits])


def _opening(path: Path, lines: int) -> str:
    """The first lines, up to a blank one that a command follows."""
    text = "".join(path.read_text(encoding="utf-8").splitlines(keepends=True)[:lines])
    ends = [blank.start() for blank in re.finditer(r"\n\n(?=theorem|@\[|/--)", text)]
    return text[: ends[-1] + 1] if ends else ""


async def run(
    ask: Ask, folder: Path, *, places: int, per_file: int, lines: int, seed: int
) -> Counter[str]:
    """`ask` calls a tool of a server whose project holds `folder`."""
    with tempfile.TemporaryDirectory() as data:
        async with Workspace.open(Settings(project=folder, data_dir=Path(data))) as ws:
            toolchain = ws.project.toolchain
    library, rng = toolchain.source_dirs[0], random.Random(seed)
    texts = {path: _opening(path, lines) for path in sorted((library / "Init").rglob("*.lean"))}
    paths = [path for path, text in texts.items() if text.count(":= by") >= per_file / 2]
    rng.shuffle(paths)
    # Few files have these, so every other file is one that does.
    rare = [path for path in paths if re.search(r"\b(conv|calc)\b", texts[path])]
    order = dict.fromkeys(path for pair in zip_longest(rare, paths) for path in pair if path)
    tally: Counter[str] = Counter()
    for path in order:
        if tally["places"] >= places:
            break
        text, file = texts[path], folder / ("_".join(path.relative_to(library).parts))
        file.write_text(text, encoding="utf-8")
        groups = defaultdict(list)
        for place in await _places(toolchain.lean, file):
            groups[place.kind, place.setting].append(place)
        # One place from each group in turn, the smallest groups first, and one in a declaration.
        shuffled = [rng.sample(group, len(group)) for group in sorted(groups.values(), key=len)]
        chosen: dict[int, Place] = {}
        for place in (place for turn in zip_longest(*shuffled) for place in turn if place):
            chosen.setdefault(place.command, place)
        wanted = [*chosen.values()][: min(per_file, places - tally["places"])]
        offers = [await _try(ask, file, text, place, rng, tally) for place in wanted]
        for turn in zip_longest(*offers):
            edits = [edit for edit in turn if edit]
            tally["pastes"] += len(edits)
            tally["WRONG pastes"] += await _confirm(toolchain.lean, file, text, edits)
        tally["files"] += bool(wanted)
        so_far = (f"{tally[key]} {key}" for key in ("places", "pastes", "WRONG pastes"))
        print(f"{path.relative_to(library)}: so far {', '.join(so_far)}", flush=True)
    return tally


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--places", type=int, default=300)
    parser.add_argument("--per-file", type=int, default=20)
    parser.add_argument("--lines", type=int, default=300, help="how far into a file to look")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (root := Path(scratch).resolve() / "project").mkdir()
        async with Site(root, idle_exit=0).stdio() as client:
            tally = await run(partial(call, client), root, **vars(args))
    for words, count in sorted(tally.items()):
        print(f"{count:6} {words}")
    return int(tally["WRONG pastes"] > 0)


if __name__ == "__main__":
    sys.exit(anyio.run(main))
