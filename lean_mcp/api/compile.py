"""Checking a whole text: `lean_compile`, and the report that edits and snippets share."""

from collections.abc import Iterable
from dataclasses import InitVar, dataclass, field, replace
from typing import Literal

from lean_mcp.api.hints import with_hints
from lean_mcp.api.profile import Profile, measure
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import Check, Checked
from lean_mcp.engine.results import CommandResult, Diagnostic, Hole, Stopped
from lean_mcp.engine.source import Source
from lean_mcp.errors import Unfinished
from lean_mcp.project.lake import ImportFailure, ImportsFailed

Status = Literal["PASS", "SORRY", "FAIL", "TIMEOUT", "RUNNING"]


@dataclass(frozen=True)
class Report:
    """PASS only if the whole text was checked, and has no error and no `sorry`."""

    status: Status
    diagnostics: list[Diagnostic] = field(default_factory=list)
    holes: list[Hole] = field(default_factory=list)
    stopped: str = ""
    """Why Lean did not finish."""
    state: str | None = None
    """For a snippet: the handle to go on from."""
    unproved_context: list[str] = field(default_factory=list)
    """For a snippet: what has an error or a `sorry` in the text before it."""
    profile: Profile | None = None
    reached: bool = True
    """False if Lean could not start on the text, since its imports do not build."""
    rests_on: dict[str, str] = field(default_factory=dict)
    """The declarations that rest on a `sorry` in another file, each with the name that it uses."""
    elaborated: int = 0
    """How many commands Lean ran. The results of the others were reused."""
    corrections: list[str] = field(default_factory=list)
    """Where `lake build` fails although an earlier check of the project found no error."""
    checked: InitVar[Source | None] = None
    """No field, so that it stays out of a report's JSON. `replace` keeps it all the same."""

    def __post_init__(self, checked: Source | None) -> None:
        vars(self)["checked"] = checked

    @property
    def source(self) -> Source | None:
        """The text that `check` finished, for those who look further into its errors."""
        return vars(self)["checked"]  # type: ignore[no-any-return]


def partial(
    status: Status, stopped: str, commands: Iterable[CommandResult], hidden: int = 0
) -> Report:
    """The report on some commands, with lines counted from the end of the hidden ones."""
    commands = sorted(commands, key=lambda command: command.line)
    diagnostics = [
        replace(note, line=note.line - hidden, end_line=note.end_line - hidden) if hidden else note
        for command in commands
        for note in command.diagnostics
        if note.line > hidden
    ]
    holes = [
        replace(hole, line=hole.line - hidden)
        for command in commands
        for hole in command.holes
        if hole.line > hidden
    ]
    context = [
        command.name or f"line {command.line}"
        for command in commands
        if command.line <= hidden and (command.failed or command.holes)
    ]
    return Report(status, diagnostics, holes, stopped, unproved_context=context)


def unfinished(cause: Unfinished, hidden: int = 0) -> Report:
    if isinstance(cause, Stopped):
        status: Status = "TIMEOUT" if cause.kind == "timeout" else "FAIL"
        return partial(status, cause.description, cause.finished, hidden)
    assert isinstance(cause, ImportsFailed)
    return Report("FAIL", [*map(error_of, cause.errors)], reached=False)


def error_of(failure: ImportFailure) -> Diagnostic:
    return Diagnostic("error", failure.line, failure.column, failure.message, path=failure.path)


async def plain_report(ws: Workspace, source: Source, timeout: float | None = None) -> Report:
    """Only what Lean said, with no hints and no state handles."""
    try:
        return finished(await ws.engine.call(Check(), source, timeout), source.hidden_lines)
    except Unfinished as cause:
        return unfinished(cause, source.hidden_lines)


def finished(reply: Checked, hidden: int = 0) -> Report:
    report = partial(
        "FAIL", "", [CommandResult(1, "", reply.header, sorry=False), *reply.commands], hidden
    )
    if reply.exit is not None:
        line = max(reply.exit - hidden, 1)
        report.diagnostics.append(Diagnostic("error", line, 1, "Lean checks nothing after this"))
    report.diagnostics[:0] = map(error_of, reply.import_errors)
    failed = any(note.severity == "error" for note in report.diagnostics)
    status: Status = "FAIL" if failed else "SORRY" if report.holes else "PASS"
    rests_on = {found.name: found.through for found in reply.rests_on if found.line > hidden}
    return replace(report, status=status, rests_on=rests_on, elaborated=reply.elaborated)


async def check(ws: Workspace, source: Source, timeout: float | None = None) -> Report:
    report, hidden = await plain_report(ws, source, timeout), source.hidden_lines
    if report.stopped:
        return report
    report.diagnostics[:] = await with_hints(ws, source, report.diagnostics)
    holes = [
        replace(hole, state=ws.states.goal(source, hole.line + hidden, hole.column))
        if hole.goal
        else hole
        for hole in report.holes
    ]
    return replace(report, holes=holes, checked=source)


async def compile_file(
    ws: Workspace, path: str, *, timeout: float | None = None, profile: bool = False
) -> Report:
    source = ws.source(path)
    report = await check(ws, source, timeout)
    if profile and not report.stopped:
        return replace(report, profile=await measure(ws, source, timeout))
    return report
