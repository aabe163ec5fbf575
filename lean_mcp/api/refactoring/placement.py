"""The edits of a move: cutting a command out, putting it in, and adding imports."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lean_mcp.api.refactoring.project_files import LeanFile
from lean_mcp.api.refactoring.scopes import MovedScope, ends_of, in_force, text_of
from lean_mcp.api.refactoring.text_edits import Replacement, line_start
from lean_mcp.engine.operations.refactoring import CommandNames, FileNames

_COMMENTS_ABOVE = re.compile(rb"(?:^[ \t]*--(?! !).*\n)*[ \t]*\Z", re.MULTILINE)
"""Up to a marker such as `-- !benchmark @start`, which belongs to its place."""
_COMMENT_BESIDE = re.compile(rb"[ \t]*(?:--.*)?(?=\n|\Z)")
_EXPORTS = re.compile(r"@\[\s*expose|public\b|(?:noncomputable\s+)?meta\b")
"""Starts a section that changes what importers see of its declarations."""
_PRELUDE = "Init"


@dataclass(frozen=True)
class Insertion:
    edit: Replacement
    offset: int
    """Of the moved text in the edit's, in bytes."""


def extent(file: LeanFile, names: FileNames, index: int) -> tuple[int, int]:
    """A command with the line comments that touch it."""
    command = names.commands[index]
    after = names.commands[index - 1].stop if index else names.header_end
    start = command.first
    if b"/-" not in file.data[after:start] or line_start(file.data, start) == start:
        last = file.data.rfind(b"-/", after, start)
        above = _COMMENTS_ABOVE.search(file.data, max(after, last), start)
        start = above.start() if above else start
    beside = _COMMENT_BESIDE.match(file.data, command.stop)
    return start, beside.end() if beside else command.stop


def removal(file: LeanFile, start: int, stop: int, *, alone: bool) -> Replacement:
    """Takes the rest of the last line too, and one of two blank lines that would meet.

    If it is `alone` in the file, without even a header, new imports go where it starts.
    """
    data = file.data
    if line_start(data, start) == start and data[stop : stop + 1] in (b"\n", b""):
        stop = min(stop + 1, len(data))
        if start == 0 or data.endswith(b"\n\n", 0, start):
            stop += data.startswith(b"\n", stop)
            start -= stop == len(data) and start > 0 and not alone
    return Replacement(start, stop)


def without_private(file: LeanFile, command: CommandNames) -> Replacement:
    start, stop = command.private[0]
    return Replacement(start, len(file.data) - len(file.data[stop:].lstrip()))


def import_lines(file: LeanFile, names: FileNames | None, modules: Sequence[str]) -> Replacement:
    """After the last import. `names` is None for a new file, which gets its whole header."""
    keyword = "public import" if file.header.module else "import"
    lines = [f"{keyword} {module}" for module in modules]
    if names is None:
        prelude = all(i.module != _PRELUDE for i in file.header.imports)
        lines[:0] = ["module\n"] * file.header.module + ["prelude"] * prelude
        return Replacement(0, 0, "\n".join(lines).rstrip() + "\n\n" if lines else "")
    if not (end := names.header_end):
        first = extent(file, names, 0)[0] if file.data.lstrip().startswith(b"/-") else 0
        first = first if names.commands[0].first > first or names.commands[1:] else 0
        return Replacement(first, first, "\n".join(lines) + "\n\n")
    end = beside.end() if (beside := _COMMENT_BESIDE.match(file.data, end)) else end
    return Replacement(end, end, "".join(f"\n{line}" for line in lines))


def insertion(
    file: LeanFile,
    names: FileNames | None,
    moved: str,
    namespace: str,
    scope: MovedScope,
    before: int | None,
    *,
    apart: bool,
) -> Insertion:
    """Puts a text before the command with that index, or else as late as it can be.

    It joins the scope that is there if that is the one that it needs, and not to be kept `apart`.
    """
    if names is None:
        return _wrapped(0, "", scope.lines, moved, scope.ends, "\n")
    commands, last = names.commands, len(names.commands) - 1
    closing = next((i + 1 for i in reversed(range(last)) if commands[i].kind != "end"), 0)
    for index in () if apart else range(closing, last + 1) if before is None else [before]:
        there = {text_of(file, command) for command, _ in in_force(commands[:index])}
        exports = {text for text in there if _EXPORTS.match(text)}
        if commands[index].namespace == namespace and exports <= {*scope.settings} <= there:
            return _at(file, names, index, [], moved, [])
    lines, ends = scope.lines, scope.ends
    if scope.leaks:
        lines, ends = ["section", *lines], [*ends, "end"]
    if before is None:
        return _at(file, names, last, [*ends_of(commands), *lines], moved, ends)
    top = next(i for i, command in enumerate(commands) if command.kind != "moduleDoc")
    return _at(file, names, top, lines, moved, ends)


def _at(
    file: LeanFile, names: FileNames, index: int, lines: list[str], moved: str, ends: list[str]
) -> Insertion:
    at_end = index == len(names.commands) - 1
    start = len(file.data) if at_end else extent(file, names, index)[0]
    breaks = len(tail := file.data[max(start - 2, 0) : start]) - len(tail.rstrip(b"\n"))
    lead = "\n" * (2 - breaks) if start else ""
    return _wrapped(start, lead, lines, moved, ends, "\n" if at_end else "\n\n")


def _wrapped(
    start: int, lead: str, lines: list[str], moved: str, ends: list[str], trail: str
) -> Insertion:
    opening = lead + ("\n".join(lines) + "\n\n" if lines else "")
    closing = "\n\n" + "\n".join(ends) if ends else ""
    return Insertion(
        Replacement(start, start, opening + moved + closing + trail), len(opening.encode())
    )
