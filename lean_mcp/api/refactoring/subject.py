"""Finds the declaration that a refactoring is about, and reads the names in a file."""

import re
from dataclasses import dataclass

from lean_mcp.api.refactoring.meanings import Parts
from lean_mcp.api.refactoring.project_files import LeanFile, ProjectFiles, Refused, word_pattern
from lean_mcp.api.refactoring.text_edits import line_of
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.refactoring import (
    CommandNames,
    FileNames,
    NamedConstant,
    ReadNames,
)
from lean_mcp.engine.results import Stopped
from lean_mcp.engine.source import Source
from lean_mcp.project.header import name_parts
from lean_mcp.project.lake import ImportFailure, ImportsFailed

_KEYWORDS = "theorem|lemma|def|abbrev|instance|structure|class|inductive|opaque|axiom"


@dataclass(frozen=True)
class Subject:
    """The declaration to rename or move."""

    file: LeanFile
    command: CommandNames
    constant: NamedConstant

    @property
    def name(self) -> Parts:
        return name_parts(self.constant.name)


async def find_subject(
    ws: Workspace, files: ProjectFiles, name: Parts, within: LeanFile | None
) -> Subject:
    """By its full name, or else by an end of it that no other declaration has."""
    holders = [file for file in ([within] if within else files.all) if file.has(name[-1:])]
    # Only a guess at where to look first, since each file costs a replay.
    likely = re.compile(rf"(?:{_KEYWORDS})\s+\S*{word_pattern(name[-1]).pattern}(?!\.\w)")
    first = [file for file in holders if likely.search(file.text)]
    found: list[Subject] = []
    unread: Refused | None = None
    for group in (first, [file for file in holders if file not in first]):
        for file in group:
            try:
                commands = (await read_names(ws, file, ReadNames())).commands
            except Refused as refused:
                unread = unread or refused
                continue
            subjects = (Subject(file, c, d) for c in commands for d in c.declared)
            found += (subject for subject in subjects if subject.name[-len(name) :] == name)
        if exact := [subject for subject in found if subject.name == name]:
            found = exact
            break
    if len(found) > 1:
        listed = ", ".join(f"`{s.constant.name}` in {s.file.name}" for s in found[:10])
        raise Refused(f"that name could mean {listed}. Give the full name, or `path`.")
    if not found:
        place = within.name if within else "the project"
        raise unread or Refused(f"{place} declares no `{'.'.join(name)}`.")
    return found[0]


async def read_names(ws: Workspace, file: LeanFile, request: ReadNames) -> FileNames:
    """Of the file's present text."""
    try:
        if file.fault:
            raise ImportsFailed([ImportFailure(None, 1, 1, file.fault)])
        source = Source(file.text, file.path, document=str(file.path))
        return await ws.engine.call(request, source, ws.settings.build_timeout)
    except ImportsFailed as failed:
        cause = failed.errors[0]
        place = f"{cause.path}:{cause.line}: " if cause.path else ""
        raise Refused(
            f"{file.name} may use the name, but Lean cannot start on it. Fix that first.\n"
            f"{place}{cause.message[:600]}"
        ) from None
    except Stopped as stopped:
        raise Refused(f"{file.name} could not be checked. {stopped}") from None


def require_visible_uses(file: LeanFile, names: FileNames, word: str) -> None:
    """Refuses if an error or `#exit` kept Lean from a place that has the word."""
    pattern, commands = word_pattern(word), names.commands
    for command, following in zip(commands, [*commands[1:], None], strict=True):
        if following is None:
            unseen = [(command.start if command.errors else command.stop, len(file.data))]
        elif not command.parsed:
            unseen = [(command.start, following.first)]
        else:
            doubtful = (m for m in command.mentions or () if m.kind == "unknown")
            unseen = [(m.start, m.stop) for m in doubtful if command.errors]
        for start, stop in unseen:
            if found := pattern.search(text := file.data[start:stop].decode()):
                line = line_of(file.data, start) + text.count("\n", 0, found.start())
                cause = (
                    f"the error at line {command.errors[0].line}" if command.errors else "`#exit`"
                )
                raise Refused(
                    f"{cause} of {file.name} hides what `{word}` means at line {line}. "
                    "Fix that first."
                )
