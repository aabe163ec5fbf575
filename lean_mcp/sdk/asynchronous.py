"""The Python API for asyncio: a pool of warm Lean processes that belongs to the caller."""

import argparse
import os
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from pydantic import ValidationError

from lean_mcp import sets
from lean_mcp.api.automation.proof_search import automate
from lean_mcp.api.compile import Report, compile_file
from lean_mcp.api.context import DeclarationContext, context_of
from lean_mcp.api.edit_files import Edit, Edited, edit_file, edit_files
from lean_mcp.api.fixes.fixing import Fixed, FixedProject, FixMode, fix_file, fix_folder
from lean_mcp.api.lookup import Described, describe
from lean_mcp.api.project_status import ProjectReport, compile_folder, corrected
from lean_mcp.api.refactoring.refactor import Refactored, move, rename
from lean_mcp.api.run import run_snippet
from lean_mcp.api.search import search
from lean_mcp.api.try_tactics import Attempt, try_tactics
from lean_mcp.api.undo import undo
from lean_mcp.api.workspace import Workspace
from lean_mcp.batch.runner import settings_for, shared_runner
from lean_mcp.config import load_settings
from lean_mcp.engine.operations.naming import Show
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.audit.auditing import audit
from lean_mcp.problems.audit.findings import Audit
from lean_mcp.problems.folder.folder_opening import OpenedFolder, open_folder, submit_folder
from lean_mcp.problems.folder.folder_verdict import FolderVerdict
from lean_mcp.problems.rows import Result
from lean_mcp.reports.traces import require_accepted, traced_theorems
from lean_mcp.search.hits import Results
from lean_mcp.search.kinds import DEFAULT_LIMIT, Kind
from lean_mcp.sets import BadRow, Task
from lean_mcp.sets.attempts import whole_file, with_sorry
from lean_mcp.sets.fields import explain
from lean_mcp.settings import Settings
from lean_mcp.system import machine

StrPath = str | os.PathLike[str]


class AsyncLean:
    """`async with AsyncLean(project) as lean`. Calls may run at once, from tasks of that loop.

    Lean's verdicts are return values. `LeanMcpError` is for a call that could not be carried out.
    """

    def __init__(self, project: StrPath | None = None, **settings: Any) -> None:
        """Keywords are settings. They win over `LEAN_MCP_*` variables and the config file."""
        loaded = load_settings(argparse.Namespace(), os.environ)
        configured = {name: getattr(loaded, name) for name in loaded.model_fields_set}
        # Unlike a server for a few agents, this keeps every core busy.
        roomy = settings_for(loaded, machine.cores())
        given = roomy.model_dump(include={"max_workers", "max_judges"}) | configured | settings
        try:
            self.settings = Settings(**given | ({} if project is None else {"project": project}))
        except ValidationError as invalid:
            raise LeanMcpError(f"Bad setting {explain(invalid)}") from None
        self._stack = AsyncExitStack()
        self._workspace: Workspace | None = None

    async def __aenter__(self) -> Self:
        """Sets Lean up if that is needed. No process outlives the block."""
        if self._workspace is not None:
            raise LeanMcpError("This Lean is already open.")
        async with AsyncExitStack() as stack:
            workspace = await stack.enter_async_context(Workspace.open(self.settings))
            await workspace.engine.backend()
            self._workspace, self._stack = workspace, stack.pop_all()
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._workspace = None
        await self._stack.aclose()

    @property
    def workspace(self) -> Workspace:
        """For the operations in `lean_mcp.api`, which may change between releases."""
        if self._workspace is None:
            raise LeanMcpError("This Lean is not open. Use it in a `with` or `async with` block.")
        self._workspace.journal.recover()
        return self._workspace

    async def check(
        self, code: str, *, state: str | None = None, timeout: float | None = None
    ) -> Report:
        """Checks a text with its own imports, or after the `state` of an earlier report."""
        report = await run_snippet(self.workspace, code, state=state, timeout=timeout)
        return corrected(self.workspace, report)

    async def check_file(self, path: StrPath, *, timeout: float | None = None) -> Report:
        """Checks a file of the project. After an edit, only what that can affect runs again."""
        report = await compile_file(self.workspace, os.fspath(path), timeout=timeout)
        return corrected(self.workspace, report)

    async def check_project(
        self, folder: StrPath | None = None, *, timeout: float | None = None
    ) -> ProjectReport:
        """Checks every file of the project, or of a folder in it. `timeout` is for each file."""
        path = None if folder is None else os.fspath(folder)
        return corrected(
            self.workspace, await compile_folder(self.workspace, path, timeout=timeout)
        )

    async def edit_file(self, edit: Edit, *, timeout: float | None = None) -> Edited[Report]:
        """Makes one edit as `lean_edit` does, and checks the file."""
        done = await edit_file(self.workspace, [edit], timeout=timeout)
        return replace(done, report=corrected(self.workspace, done.report))

    async def edit_files(
        self, edits: Iterable[Edit], *, timeout: float | None = None
    ) -> Edited[ProjectReport]:
        """Makes the edits in order, all or none, and checks their files."""
        done = await edit_files(self.workspace, list(edits), timeout=timeout)
        return replace(done, report=corrected(self.workspace, done.report))

    async def fix_file(
        self,
        path: StrPath,
        declaration: str | None = None,
        *,
        mode: FixMode = "mend",
        timeout: float | None = None,
    ) -> Fixed:
        """Mends, isolates or tidies proofs, and writes the file. No statement changes."""
        fixed = await fix_file(self.workspace, os.fspath(path), declaration, mode, timeout=timeout)
        return replace(fixed, report=corrected(self.workspace, fixed.report))

    async def fix_project(
        self, folder: StrPath | None = None, *, mode: FixMode = "mend", timeout: float | None = None
    ) -> FixedProject:
        """Fixes every file of the project, or of a folder in it. `timeout` is for each file."""
        path = None if folder is None else os.fspath(folder)
        fixed = await fix_folder(self.workspace, path, mode, timeout=timeout)
        return replace(fixed, report=corrected(self.workspace, fixed.report))

    async def rename(self, name: str, to: str, *, path: StrPath | None = None) -> Refactored:
        """Renames a declaration and its uses, or raises. `path` is the file that declares it."""
        done = await rename(self.workspace, name, to, None if path is None else os.fspath(path))
        return replace(done, report=corrected(self.workspace, done.report))

    async def move(self, name: str, to: StrPath, *, path: StrPath | None = None) -> Refactored:
        """Moves a declaration to the file `to` and adds the imports that this needs, or raises."""
        within = None if path is None else os.fspath(path)
        done = await move(self.workspace, name, os.fspath(to), within)
        return replace(done, report=corrected(self.workspace, done.report))

    async def undo(self, path: StrPath | None = None) -> list[Path]:
        """Takes back this program's last write, or anyone's of `path`, and gives its files."""
        return await undo(self.workspace, None if path is None else os.fspath(path))

    async def audit(self, base: str = "HEAD", path: StrPath | None = None) -> Audit:
        """Compares the project, or a file or folder of it, with a git revision by meaning."""
        return await audit(self.workspace, base, None if path is None else os.fspath(path))

    async def open_folder(
        self, name: str, folder: StrPath | None = None, *, targets: Sequence[str] = ()
    ) -> OpenedFolder:
        """Locks a folder as a problem under `name`. With no folder, it resumes that problem."""
        path = None if folder is None else os.fspath(folder)
        listed = [targets] if isinstance(targets, str) else targets
        return await open_folder(self.workspace, name, path, listed)

    async def submit_folder(self, name: str, *, timeout: float | None = None) -> FolderVerdict:
        """Judges the files of a locked folder as they are, and stores the receipt."""
        return await submit_folder(self.workspace, name, timeout)

    async def try_tactics(
        self, state: str, tactics: Sequence[str] = (), *, timeout: float | None = None
    ) -> list[Attempt]:
        """Tries each on the `state` of a hole or of an attempt. With none, runs automation."""
        listed = [tactics] if isinstance(tactics, str) else list(tactics)
        ws = self.workspace
        if listed:
            return (await try_tactics(ws, listed, state=state, timeout=timeout)).attempts
        seconds = timeout or ws.settings.tactic_timeout
        return (await automate(ws, *ws.states.find_goal(state), seconds)).attempts

    async def search(
        self, query: str, kind: Kind = "auto", *, limit: int = DEFAULT_LIMIT
    ) -> Results:
        return await search(self.workspace, query, kind, limit=limit)

    async def lookup(
        self,
        name: str | None = None,
        path: StrPath | None = None,
        *,
        line: int | None = None,
        column: int | None = None,
        show: Show | None = None,
        timeout: float | None = None,
    ) -> list[Described]:
        """Each meaning of `name`, or what stands at the position."""
        file = None if path is None else os.fspath(path)
        return await describe(
            self.workspace, name, path=file, line=line, column=column, show=show, timeout=timeout
        )

    async def context(
        self,
        name: str | None = None,
        path: StrPath | None = None,
        *,
        line: int | None = None,
        timeout: float | None = None,
    ) -> DeclarationContext | None:
        """The definitions and lemmas for `name`, or for the declaration around `line`."""
        file = None if path is None else os.fspath(path)
        return await context_of(self.workspace, name, path=file, line=line, timeout=timeout)

    async def judge(
        self, problem: str | Task, code: str, *, timeout: float | None = None
    ) -> Result:
        """`code` is the solved file, its declarations alone, or what replaces the last `sorry`."""
        [result] = await self.judge_all([_attempt(problem, code)], timeout=timeout)
        return result

    async def judge_all(
        self, rows: Iterable[Task | Mapping[str, object]], *, timeout: float | None = None
    ) -> list[Result]:
        """Judges rows as `lean-mcp batch` reads them, on all cores. Results keep their order."""
        return await shared_runner(self.workspace).judge_all(rows, timeout)

    async def trace(self, problem: str | Task, code: str) -> list[dict[str, Any]]:
        """Judges, then gives each new theorem in LeanDojo's form. Raises unless it is accepted."""
        task = _attempt(problem, code)
        await require_accepted(self.workspace, task)
        return await traced_theorems(self.workspace, task)

    def read(self, path: StrPath) -> AsyncIterator[Task | BadRow]:
        """Streams a problem set."""
        return sets.read(self.workspace, Path(path))


def _attempt(problem: str | Task, code: str) -> Task:
    task = problem if isinstance(problem, Task) else Task("", with_sorry(problem))
    return replace(task, code=whole_file(task.statement, code, task.targets))
