"""Checking a folder or the whole project: every error and `sorry`, and what was not reached."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import anyio
from anyio.to_thread import run_sync

from lean_mcp.api.compile import Report, Status, error_of, finished, plain_report, unfinished
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import ACTIVITY, activity
from lean_mcp.engine.background import together
from lean_mcp.engine.builds.shortcuts import ModuleResult
from lean_mcp.engine.results import Diagnostic
from lean_mcp.engine.source import Source, normalise
from lean_mcp.errors import LeanMcpError

_WORST_FIRST: tuple[Status, ...] = ("FAIL", "TIMEOUT", "SORRY")


@dataclass(frozen=True)
class ProjectReport:
    """PASS only if every file was checked, and none has an error or a `sorry`."""

    status: Status
    files: dict[str, Report]
    """Those that have something to report, each with its own messages alone."""
    unreached: dict[str, str] = field(default_factory=dict)
    """Each file that Lean cannot start on, with the failed import that is the cause."""
    checked: int = 0
    skipped: list[str] = field(default_factory=list)
    """The files that no target of the lakefile has. `lake build` leaves them out too."""
    corrections: list[str] = field(default_factory=list)
    """As in `Report`."""


AnyReport = TypeVar("AnyReport", Report, ProjectReport)


def corrected(ws: Workspace, report: AnyReport) -> AnyReport:
    """For the shell and the Python API. A tool's reply gets each correction once, as a note."""
    return replace(report, corrections=ws.journal.take_news() + ws.engine.standing_corrections())


def is_folder(ws: Workspace, path: str) -> bool:
    return ws.project.resolve(path).is_dir()


async def compile_folder(
    ws: Workspace, path: str | None = None, *, timeout: float | None = None
) -> ProjectReport:
    """An import outside the folder is reported only if it fails. `timeout` is for each file."""
    project = ws.project
    folder = project.root if path is None else project.resolve(path)
    if not (folder.is_dir() and project.owns(folder)):
        raise LeanMcpError(f"{path} is not one of the project's own folders.")
    layout = await project.current_layout(ws.progress)
    listed = await run_sync(lambda: list(layout.lean_files(folder)))
    if not (found := [file for file in listed if project.is_visible(file)]):
        raise LeanMcpError(f"There is no Lean file in {folder}.")
    activity().inputs[folder] = lambda: list(layout.lean_files(folder)) == listed
    files = [file for file in found if layout.lakefile and layout.lakefile.owners(file)] or found
    if layout.lakefile and folder == project.root and not project.scratch:
        files += (file for file in layout.lakefile.default_roots if not file.exists())
    results = await ws.engine.check_modules(files, timeout)
    # An import may lead through a link that the listing does not follow.
    files = [*dict.fromkeys([*files, *(file for file in results if file.is_relative_to(folder))])]
    wanted = set(files)
    skipped = [project.display(file) for file in found if file not in wanted]
    return replace(await _report(ws, files, results, timeout), skipped=skipped)


async def compile_files(
    ws: Workspace, files: list[Path], *, timeout: float | None = None
) -> ProjectReport:
    """As `compile_folder`, for just these files."""
    return await _report(ws, files, await ws.engine.check_modules(files, timeout), timeout)


async def _report(
    ws: Workspace, files: list[Path], results: dict[Path, ModuleResult], timeout: float | None
) -> ProjectReport:
    reports, unreached = await _check(ws, files, results, timeout)
    wanted = {ws.project.display(file) for file in files}
    told = {
        name: report
        for name, report in sorted(reports.items())
        if (report.status in ("FAIL", "TIMEOUT") or name in wanted)
        and (report.diagnostics or report.holes or report.stopped)
    }
    # What is not reached has a cause that failed or timed out. Otherwise it is no success either.
    statuses = {report.status for report in told.values()}
    statuses |= {"FAIL"} if unreached and "TIMEOUT" not in statuses else set()
    return ProjectReport(
        next((status for status in _WORST_FIRST if status in statuses), "PASS"),
        told,
        {name: cause for name, cause in sorted(unreached.items()) if name in wanted},
        len(wanted - unreached.keys()),
    )


async def _check(
    ws: Workspace, files: list[Path], results: dict[Path, ModuleResult], timeout: float | None
) -> tuple[dict[str, Report], dict[str, str]]:
    display = ws.project.display
    reports: dict[str, Report] = {}
    unreached: dict[str, str] = {}
    for file, result in results.items():
        if result.stopped:
            reports[display(file)] = unfinished(result.stopped)
        elif result.faults:
            reports[display(file)] = Report("FAIL", [*map(error_of, result.faults)])
        elif result.blocked_by:
            unreached[display(file)] = display(result.blocked_by)
        elif result.checked:
            reports[display(file)] = finished(result.checked)
    rest = [file for file in files if results.get(file, ModuleResult()) == ModuleResult()]
    caller, cores = activity(), anyio.Semaphore(ws.pool.cores)
    elsewhere: dict[str, dict[Diagnostic, None]] = {}

    async def check_file(number: int, file: Path) -> None:
        ACTIVITY.set(part := caller.aside())
        async with cores:
            caller.status = f"[{number}/{len(rest)}] Checking {display(file)}"
            ws.progress(caller.status)
            report = await _file_report(ws, file, timeout or ws.settings.build_timeout)
        caller.unknown_inputs |= part.unknown_inputs
        for note in report.diagnostics:
            if note.path:
                elsewhere.setdefault(note.path, {})[replace(note, path=None)] = None
        own = [note for note in report.diagnostics if not note.path]
        causes = [note.path for note in report.diagnostics if note.path]
        if causes and not report.reached:
            unreached[display(file)] = causes[0]
        elif causes and not any(note.severity == "error" for note in own):
            status: Status = "SORRY" if report.holes else "PASS"
            reports[display(file)] = replace(report, status=status, diagnostics=own)
        else:
            reports[display(file)] = replace(report, diagnostics=own)

    await together(*(partial(check_file, *numbered) for numbered in enumerate(rest, 1)))
    for name, notes in elsewhere.items():
        if name not in reports or reports[name].status != "FAIL":
            reports[name] = Report("FAIL", list(notes))
    return reports, unreached


async def _file_report(ws: Workspace, file: Path, timeout: float) -> Report:
    try:
        text = normalise(ws.read(file))
    except LeanMcpError as error:
        return Report("FAIL", [Diagnostic("error", 1, 1, str(error))])
    return await plain_report(ws, Source(text, file, document=str(file)), timeout)
