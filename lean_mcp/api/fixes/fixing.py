"""`lean_fix`: runs a mode on a declaration, a file or a folder, guards the result and writes it.

A file is written once, after its mode has ended or run out of time. Until then it is untouched.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import anyio

from lean_mcp.api.compile import Report, compile_file, unfinished
from lean_mcp.api.edit import named_declaration, spliced
from lean_mcp.api.fixes.isolate import isolate, isolate_endless_steps
from lean_mcp.api.fixes.mend import mend
from lean_mcp.api.fixes.rewrites import LineNote, Mode, Revision, changed_statement, statements_of
from lean_mcp.api.fixes.tidy import tidy
from lean_mcp.api.project_status import ProjectReport, compile_folder, is_folder
from lean_mcp.api.undo import UndoableWrite
from lean_mcp.api.workspace import Conflict, Workspace
from lean_mcp.engine.activity import ACTIVITY, activity
from lean_mcp.engine.results import Stopped, Unsupported
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError, Unfinished

FixMode = Literal["mend", "isolate", "tidy"]

_MODES: dict[str, Mode] = {"mend": mend, "isolate": isolate, "tidy": tidy}
_GRACE_SECONDS = 5
_NO_IMPORTS = "Lean cannot get past its header or imports"


@dataclass(frozen=True)
class FileChanges:
    """What a mode did to one file. Lines are those of the new text."""

    written: bool = False
    changes: list[LineNote] = field(default_factory=list)
    remarks: list[LineNote] = field(default_factory=list)
    """What it saw and left, such as an unused hypothesis."""
    stopped: str = ""
    """Why it ended early, or why nothing was written."""


@dataclass(frozen=True, kw_only=True)
class Fixed(FileChanges):
    report: Report
    """On the file as it is now."""


@dataclass(frozen=True)
class FixedProject:
    files: dict[str, FileChanges]
    """Those with something to report."""
    report: ProjectReport


async def fix_file(
    ws: Workspace,
    path: str,
    declaration: str | None = None,
    mode: FixMode = "mend",
    *,
    timeout: float | None = None,
) -> Fixed:
    """After `timeout`, what has been found is written. Raises `Conflict` if the file changes."""
    if is_folder(ws, path):
        raise LeanMcpError(f"{path} is a folder. Name a file, or run `lean-mcp fix {path}`.")
    file = ws.project.resolve(path, write=True)
    try:
        done = await _fix(ws, file, declaration, mode, timeout, UndoableWrite(ws))
    except Unfinished as cause:
        return Fixed(stopped=_not_begun(cause, mode), report=unfinished(cause))
    return Fixed(**vars(done), report=await compile_file(ws, path, timeout=timeout))


async def fix_folder(
    ws: Workspace, path: str | None = None, mode: FixMode = "mend", *, timeout: float | None = None
) -> FixedProject:
    """Also the files that Lean reaches only once their imports are fixed. `timeout` is for each."""
    _require(mode)
    project, write = ws.project, UndoableWrite(ws)
    report = await compile_folder(ws, path, timeout=timeout)
    folder = project.root if path is None else project.resolve(path)
    layout = await project.current_layout(ws.progress)
    files = {project.display(f): f for f in layout.lean_files(folder) if project.is_visible(f)}
    done: dict[str, FileChanges] = {}
    while names := [name for name in files if name not in done and _needs(report, name, mode)]:
        for name in names:
            ws.progress(f"Fixing {name}")
            try:
                file = project.resolve(str(files[name]), write=True)
                done[name] = await _fix(ws, file, None, mode, timeout, write)
            except Unfinished as cause:
                done[name] = FileChanges(stopped=_not_begun(cause, mode))
            except LeanMcpError as error:  # The other files can still be fixed.
                if isinstance(error, Unsupported):
                    raise
                done[name] = FileChanges(stopped=str(error).removeprefix("Nothing changed: "))
        if any(done[name].written for name in names):
            done = {name: did for name, did in done.items() if did.stopped != _NO_IMPORTS}
            report = await compile_folder(ws, path, timeout=timeout)
    return FixedProject({name: did for name, did in done.items() if did != FileChanges()}, report)


def _require(mode: str) -> None:
    if mode not in _MODES:
        raise LeanMcpError(f"There is no mode {mode[:40]!r}. There are: {', '.join(_MODES)}.")


def _needs(report: ProjectReport, name: str, mode: FixMode) -> bool:
    if name in report.unreached or name in report.skipped:
        return False
    status = report.files[name].status if name in report.files else "PASS"
    return mode == "tidy" or status in ("FAIL", "TIMEOUT") or (mode, status) == ("mend", "SORRY")


def _not_begun(cause: Unfinished, mode: FixMode) -> str:
    if not isinstance(cause, Stopped):
        return _NO_IMPORTS
    advice = "" if mode == "isolate" else ". The mode `isolate` takes out a step that does not end"
    return f"Lean did not finish checking it{advice}"


async def _fix(
    ws: Workspace,
    file: Path,
    declaration: str | None,
    mode: FixMode,
    timeout: float | None,
    write: UndoableWrite,
) -> FileChanges:
    await ws.engine.remember_builds()
    raw = ws.read(file)
    source = Source(normalise(raw), file, document=str(file))
    revision, stopped = await revised(ws, source, declaration, mode, timeout)
    if revision.source.text == source.text:
        return FileChanges(remarks=revision.remarks, stopped=stopped)
    text = raw
    for rewrites in revision.rounds:
        for rewrite in reversed(rewrites):
            text = spliced(text, rewrite.start, rewrite.stop, rewrite.text)
    await activity().attended()
    if ws.read(file) != raw:
        name = ws.project.display(file)
        raise Conflict(f"Nothing changed: {name} was edited while it was being fixed.")
    write.write(file, raw, text)
    return FileChanges(True, revision.changes, revision.remarks, stopped)


async def revised(
    ws: Workspace,
    source: Source,
    declaration: str | None,
    mode: FixMode,
    timeout: float | None = None,
) -> tuple[Revision, str]:
    """The text after a mode, with the same statements, and why the mode was cut short, if it was.

    Raises `Unfinished` if Lean cannot check the text as it is.
    """
    _require(mode)
    seconds = timeout or ws.settings.timeout
    revision = Revision(source, deadline=anyio.current_time() + seconds, timeout=seconds)
    if declaration is not None:
        found = await named_declaration(ws, source, declaration, timeout)
        data = source.text.encode()
        revision.scope = (len(data[: found.head].decode()), len(data[: found.end].decode()))
    caller = activity()
    caller.status = f"lean_fix is at work ({mode})"
    # The messages of the texts that it tries are not those of the file.
    token = ACTIVITY.set(part := caller.aside())
    try:
        return await _guarded(ws, revision, mode, seconds)
    finally:
        ACTIVITY.reset(token)
        caller.unknown_inputs |= part.unknown_inputs


async def _guarded(
    ws: Workspace, revision: Revision, mode: FixMode, seconds: float
) -> tuple[Revision, str]:
    untouched = Revision(revision.source)
    if mode == "isolate":
        await isolate_endless_steps(ws, revision)
    before = await statements_of(ws, revision.source, seconds)
    # Building and loading imports is no part of the time for the work.
    revision.deadline = anyio.current_time() + seconds
    stopped = ""
    try:
        with anyio.move_on_after(seconds + _GRACE_SECONDS):
            await _MODES[mode](ws, revision)
    except Stopped as stop:
        stopped = str(stop)
    if not revision.seconds_left:
        stopped = f"it stopped after {seconds:g} s"
    if revision.rounds:
        try:
            after = await statements_of(ws, revision.source, seconds)
        except Stopped:  # Its partial report is not about the file.
            return untouched, "Lean did not finish checking what it found"
        if name := changed_statement(before, after):
            return untouched, f"what it found would change the statement of {name}"
    return revision, stopped
