"""`lean_refactor`: renames or moves a declaration, and checks the files that it has written.

Either raises `Refused` with its reason, or `Conflict` if someone else edits the project meanwhile.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lean_mcp.api.project_status import ProjectReport, compile_files
from lean_mcp.api.refactoring.move import Moving
from lean_mcp.api.refactoring.project_files import LeanFile, ProjectFiles, Refused
from lean_mcp.api.refactoring.proposal import ProposedTexts
from lean_mcp.api.refactoring.rename import Renaming
from lean_mcp.api.refactoring.spellings import ROOT, pieces_of
from lean_mcp.api.refactoring.subject import Subject, find_subject
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.builds.sources import NoShortcut
from lean_mcp.engine.operations.refactoring import ReadNames
from lean_mcp.errors import Unfinished
from lean_mcp.project.header import Header, module_name, name_parts

_MOST_CHARS = 1000
_COMPONENT = r"(?:«[^«»\r\n]+»|[^\W\d][\w'!?]*)"
_NAME = re.compile(rf"{_COMPONENT}(?:\.{_COMPONENT})*")


@dataclass(frozen=True)
class Refactored:
    report: ProjectReport
    """Of the files that were written."""
    name: str
    """The full name that the declaration had."""
    to: str
    """Its new full name, or its new file."""
    files: list[str]
    notes: list[str]
    """What else has changed, and where the old name stays as text."""


async def rename(ws: Workspace, name: str, to: str, path: str | None = None) -> Refactored:
    """`to` is a full name, or `name` with another last component, which keeps the namespace."""
    old, new = _pieces(name, "name"), _pieces(to, "to")
    files = await _project_files(ws)
    subject = await _subject(ws, files, old, path)
    if old[:-1] == new[:-1] and not to.startswith(f"{ROOT}."):
        new = [*pieces_of(subject.constant.name)[:-1], new[-1]]
    with _unchecked():
        proposal = await Renaming(ws, files, subject, new).checked()
    return await _written(ws, proposal, subject, ".".join(new))


async def move(ws: Workspace, name: str, to: str, path: str | None = None) -> Refactored:
    """`to` is a file of one of the project's libraries. It is made if it is not there."""
    old, file = _pieces(name, "name"), ws.project.resolve(to, write=True)
    files = await _project_files(ws)
    lakefile, shown = ws.project.layout.lakefile, ws.project.display(file)
    module = lakefile.module_of(file) if lakefile else None
    if module is None or (file.exists() and not files.at(file)):
        raise Refused(
            f"{shown} is not the path of a `.lean` file in one of the project's libraries."
        )
    if not all(map(_names_module, module)):
        raise Refused(f"no `import` could name {shown!r}.")
    subject = await _subject(ws, files, old, path)
    like = subject.file.header
    header = Header(like.module, tuple(i for i in like.imports if i.module == "Init"))
    target = files.at(file) or LeanFile(file, shown, module_name(module), None, header)
    with _unchecked():
        proposal = await Moving(ws, files, subject, target).checked()
    return await _written(ws, proposal, subject, shown)


def _names_module(part: str) -> bool:
    """For a component of a path. A hidden file would be left out of later checks."""
    return part.isprintable() and "»" not in part and not part.startswith(".")


def _pieces(name: str, argument: str) -> list[str]:
    if len(name) > _MOST_CHARS or not (name.isprintable() and _NAME.fullmatch(name)):
        raise Refused(f"`{argument}` must be a Lean name, of at most {_MOST_CHARS} characters.")
    return pieces_of(name.removeprefix(f"{ROOT}."))


async def _project_files(ws: Workspace) -> ProjectFiles:
    await ws.engine.prepare(ReadNames)
    await ws.engine.remember_builds()
    return await ProjectFiles.read(ws)


async def _subject(
    ws: Workspace, files: ProjectFiles, name: list[str], path: str | None
) -> Subject:
    within = None if path is None else files.at(ws.project.resolve(path))
    if path is not None and within is None:
        raise Refused(f"{path} is not one of the project's Lean files.")
    subject = await find_subject(ws, files, name_parts(".".join(name)), within)
    if subject.name == ("main",):  # Only the linker would miss it.
        raise Refused("a program starts at `main`, so it has to stay as it is.")
    return subject


@contextmanager
def _unchecked() -> Iterator[None]:
    try:
        yield
    except (NoShortcut, Unfinished) as cause:
        raise Refused(f"the change could not be checked before it is written. {cause}") from None


async def _written(ws: Workspace, proposal: ProposedTexts, subject: Subject, to: str) -> Refactored:
    await proposal.write()
    report = await compile_files(ws, [file.path for file in proposal.changed])
    names = [file.name for file in proposal.changed]
    if report.status == "FAIL":
        proposal.notes.append("the check before writing found no error that was not there already")
    return Refactored(report, subject.constant.name, to, names, proposal.notes)
