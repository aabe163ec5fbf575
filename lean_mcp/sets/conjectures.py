"""formal-conjectures: a task for each unproved theorem, with each `answer(sorry)` as a real hole.

Left alone, `answer(sorry)` elaborates to `True` where a proposition is expected. So Lean is asked
for its type, and it becomes a definition above its declaration, which the judge knows as a hole.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

from lean_mcp.api.outline import declarations
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import Check, Declaration
from lean_mcp.engine.results import CommandResult, Diagnostic
from lean_mcp.engine.source import Source
from lean_mcp.project.header import name_parts
from lean_mcp.sets.task import BadRow, Task

# Only candidates: Lean says which of them are terms, and which are in comments.
_ANSWER = re.compile(rb"\banswer\(\s*sorry\s*\)")
_PROBE = b"(by    sorry)"
_IN_COMMENT = "answer(…)".encode()
"""Not Lean, so one that was a term after all is an error, and never `True`."""
_IMPORT = re.compile(r"^(?:public )?import FormalConjectures", re.M)
_DOCSTRING = re.compile(r"/--(.*?)-/", re.S)


@dataclass(frozen=True)
class _Edit:
    start: int
    stop: int
    text: bytes


def is_published_file(text: str) -> bool:
    return _IMPORT.search(text) is not None


def has_answer(text: str) -> bool:
    return "answer(" in text and _ANSWER.search(text.encode()) is not None


class _Survey:
    """A text with a `sorry` of no special meaning for each answer, and what Lean made of it."""

    def __init__(self, text: str) -> None:
        pieces = _ANSWER.split(text.encode())
        self.data = _PROBE.join(pieces)
        ends = accumulate(len(piece) + len(_PROBE) for piece in pieces[:-1])
        self._answers = [end - len(_PROBE) for end in ends]
        self._lines = [0, *accumulate(len(line) + 1 for line in self.data.split(b"\n"))]
        self._edits: list[_Edit] = []
        self.unfinished: list[tuple[CommandResult, Declaration]] = []
        self.error: Diagnostic | None = None
        """The first. No statement that includes it can be locked."""

    async def run(self, ws: Workspace, context: str | None) -> None:
        path = ws.project.context_file(context)
        source = Source(self.data.decode(), path, document="<problem set>")
        reply = await ws.engine.call(Check(), source)
        declared = await declarations(ws, source)
        left = set(self._answers)
        for command in reply.commands:
            start = self._lines[command.line - 1]
            found = next((d for d in declared if d.head >= start and d.name == command.name), None)
            errors = (note for note in command.diagnostics if note.severity == "error")
            self.error = self.error or next((note for note in errors if not note.sorry), None)
            if found and (command.holes or command.failed):
                self.unfinished.append((command, found))
                left -= set(self._name_answers(command, found))
        self._edits += [_Edit(at, at + len(_PROBE), _IN_COMMENT) for at in left]

    def _name_answers(self, command: CommandResult, declaration: Declaration) -> Iterator[int]:
        goals = {}
        for hole in command.holes:
            start, stop = self._lines[hole.line - 1 : hole.line + 1]
            byte = start + len(self.data[start:stop].decode()[: hole.column - 1].encode())
            if (at := byte - _PROBE.index(b"sorry")) in self._answers:
                goals[at] = hole.goal
        # The same words as the declaration's own name, so that both land in one namespace.
        written = self.data[declaration.head : declaration.body].decode().split()[1:2]
        stem = "_".join(name_parts(written[0].split(".{")[0].rstrip(":"))) if command.name else ""
        stem = re.sub(r"\W", "_", stem) or f"line_{command.line}"
        above = self._lines[command.line - 1]
        for number, (at, goal) in enumerate(sorted(goals.items()), 1):
            name = f"{stem}_answer{number if len(goals) > 1 else ''}"
            signature, arguments = _signature(goal, self.data[declaration.head : at].decode())
            definition = f"noncomputable abbrev {name}{signature} := sorry\n\n"
            use = f"({name} {' '.join(arguments)})" if arguments else name
            self._edits.append(_Edit(above, above, definition.encode()))
            self._edits.append(_Edit(at, at + len(_PROBE), use.encode()))
            yield at

    def text(self, stop: int) -> str:
        """The text up to a byte, with its holes."""
        pieces, done = [], 0
        for edit in sorted((e for e in self._edits if e.start < stop), key=lambda e: e.start):
            pieces += [self.data[done : edit.start], edit.text]
            done = edit.stop
        return b"".join([*pieces, self.data[done:stop]]).decode()

    def docstring(self, command: CommandResult, declaration: Declaration) -> str:
        above = self.data[self._lines[command.line - 1] : declaration.head]
        found = _DOCSTRING.search(above.replace(_PROBE, _IN_COMMENT).decode())
        return found[1].strip() if found else ""


def _signature(goal: str, before: str) -> tuple[str, list[str]]:
    """An answer may depend on what its declaration has bound `before` it.

    Section variables that go unnamed there are left out: naming one would add it to the theorem.
    """
    *context, target = (" ".join(entry.split()) for entry in re.split(r"\n(?=\S)", goal))
    words, flat = set(re.findall(r"[\w']+", before)), " ".join(before.split())
    binders, arguments = [], []
    for names, _, type_ in (entry.partition(" : ") for entry in context):
        if names.startswith("inst✝") and f"[{type_}]" in flat:
            binders.append(f" [{type_}]")
        elif " := " not in type_ and (named := [n for n in names.split() if n in words]):
            binders.append(f" ({' '.join(named)} : {type_})")
            arguments += named
    signature = f"{''.join(binders)} : {target.removeprefix('⊢ ')}"
    return re.sub(r"\b(Type|Sort) u_\d+", r"\1 _", signature), arguments


async def with_holes(ws: Workspace, task: Task) -> Task:
    survey = _Survey(task.statement)
    await survey.run(ws, task.context)
    return replace(task, statement=survey.text(len(survey.data)))


async def tasks(ws: Workspace, file: Task, path: Path) -> list[Task | BadRow]:
    """Each keeps the file down to its target. The judge bars the unproved theorems above it."""
    survey = _Survey(file.statement)
    await survey.run(ws, file.context)
    found: list[Task | BadRow] = []
    for command, declaration in survey.unfinished:
        if not survey.data.startswith((b"theorem", b"lemma"), declaration.head):
            continue
        name, line, error = declaration.name, command.line, survey.error
        if error and (error.line < line or command.failed):
            found.append(BadRow(path, line, _broken(error), name))
            continue
        statement = survey.text(declaration.end) + "\n"
        informal = survey.docstring(command, declaration)
        found.append(
            replace(
                file, id=name, statement=statement, targets=(name,), informal=informal, line=line
            )
        )
    # A syntax error can hide a theorem altogether.
    if survey.error and not any(isinstance(task, BadRow) for task in found):
        found.append(BadRow(path, survey.error.line, _broken(survey.error)))
    return found


def _broken(error: Diagnostic) -> str:
    return f"line {error.line} has an error here: {textwrap.shorten(error.text, 200)}"
