"""LeanDojo's `Dojo` on a warm pool, with no tracing step. It needs the `leandojo` extra.

Importing lean-dojo loads Ray and reads `.env`, so nothing else in lean-mcp imports this module.
"""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from lean_mcp.api.compile import Report, plain_report
from lean_mcp.api.run import run_snippet
from lean_mcp.api.try_tactics import Attempt
from lean_mcp.engine.operations.trying import ONLY_SORRY
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.libraries import with_library
from lean_mcp.reports.traces import show_goals, traced_theorems
from lean_mcp.sdk import AsyncLean, Lean, Task
from lean_mcp.sdk.blocking import shared
from lean_mcp.sets import from_row

try:
    from lean_dojo import (
        CommandState,
        DojoCrashError,
        DojoInitError,
        DojoTacticTimeoutError,
        LeanError,
        ProofFinished,
        ProofGivenUp,
        TacticState,
        Theorem,
    )
except ModuleNotFoundError as missing:
    raise ImportError(
        "lean_mcp.dojo needs the `leandojo` extra, on Python 3.11 or 3.12."
    ) from missing

_FIRST_IMPORT = re.compile(r"^(?=(?:public |meta )*import )", re.M)
_numbers = itertools.count(1)
_latest: dict[str | None, str] = {}
"""For each file, the document of the last theorem. The next one reuses the text above both."""


class Dojo:
    """`with Dojo(theorem) as (dojo, state)`, then `dojo.run_tac(state, tactic)`."""

    def __init__(
        self,
        entry: Theorem | Task | str | tuple[Any, Path | str, int],
        timeout: float = 600,
        additional_imports: Sequence[str] = (),
        build_deps: bool = True,
        *,
        lean: Lean | None = None,
    ) -> None:
        """`entry` is as for LeanDojo, or a `Task`, or a statement that ends in `sorry`.

        Without `lean`, it uses a pool for the entry's repository if that is a local folder, or else
        for the configured project. `build_deps` has no effect: imports are built when needed.
        """
        self.entry, self.timeout, self.additional_imports = entry, timeout, additional_imports
        self.is_successful = False
        self.proof: str | None = None
        """The whole file that the judge accepted last."""
        repo = entry[0] if isinstance(entry, tuple) else getattr(entry, "repo", None)
        self._url, self._commit = (str(getattr(repo, name, "")) for name in ("url", "commit"))
        self._lean = lean or shared(self._url if self._url and Path(self._url).is_dir() else None)
        self._steps: list[tuple[str, ...]] = [()]
        """By state id. Any worker can replay them, so a state never expires."""
        self._commands: list[str | None] = [None]

    def __enter__(self) -> tuple[Self, TacticState | CommandState]:
        if isinstance(self.entry, tuple):
            return self, CommandState(0)
        try:
            return self, self._lean.run(self._open)
        except LeanMcpError as error:
            raise DojoInitError(str(error)) from None

    def __exit__(self, *_: object) -> None:
        """The pool stays warm for the next one."""

    async def _open(self, lean: AsyncLean) -> TacticState:
        ws, task = lean.workspace, self.entry
        if isinstance(task, str):
            task = Task("", task)
        elif isinstance(task, Theorem):
            task = await from_row(
                ws, {"file_path": str(task.file_path), "full_name": task.full_name}
            )
        assert isinstance(task, Task)
        text = await with_library(ws, ws.accept(task.statement, "The statement"))
        if imports := "".join(f"import {module}\n" for module in self.additional_imports):
            at = first.start() if (first := _FIRST_IMPORT.search(text)) else 0
            text = text[:at] + imports + text[at:]
        self._task = replace(task, statement=text)
        path = ws.project.context_file(task.context)
        name = f"<dojo {next(_numbers)}>"
        self._source = Source(text, path, name, _latest.get(task.context))
        report = await plain_report(ws, self._source)
        _latest[task.context] = name
        if report.status != "SORRY" or not report.holes[-1].goal:
            raise LeanMcpError(_failure(report) or "The statement does not end in a `sorry`.")
        self._hole = report.holes[-1]
        return TacticState(show_goals([self._hole.goal]), 0)

    def run_tac(
        self, state: TacticState, tactic: str
    ) -> TacticState | ProofFinished | LeanError | ProofGivenUp:
        """`ProofFinished` means that the judge accepted the proof. It outlives a time-out."""
        if not isinstance(state, TacticState) or not 0 <= state.id < len(self._steps):
            raise RuntimeError(f"{state} is not a tactic state of this Dojo.")
        steps = self._steps[state.id]

        async def run(lean: AsyncLean) -> list[Attempt]:
            states = lean.workspace.states
            handle = states.goal(self._source, self._hole.line, self._hole.column, steps)
            return await lean.try_tactics(handle, [tactic], timeout=self.timeout)

        try:
            [attempt] = self._lean.run(run)
        except LeanMcpError as error:
            raise DojoCrashError(str(error)) from None
        if attempt.outcome == "timeout":
            raise DojoTacticTimeoutError(attempt.message)
        if attempt.message == ONLY_SORRY:
            return ProofGivenUp()
        if attempt.outcome == "solved":
            return self._finish(attempt.paste)
        if not attempt.goals:
            return LeanError(attempt.message)
        self._steps.append((*steps, attempt.tactic))
        return TacticState(
            show_goals(attempt.goals), len(self._steps) - 1, attempt.suggestion or None
        )

    def _finish(self, paste: str) -> ProofFinished | LeanError:
        lines = self._task.statement.split("\n")
        line, at = lines[self._hole.line - 1], self._hole.column - 1
        lines[self._hole.line - 1] = line[:at] + paste + line[at + len("sorry") :]
        code = "\n".join(lines)
        [result] = self._lean.judge_all([replace(self._task, code=code)], timeout=self.timeout)
        if result.solved:
            self.is_successful, self.proof = True, code
            return ProofFinished(len(self._steps))
        why = "\n".join(reason.message for reason in result.reasons)
        if result.compiles is None:
            raise DojoCrashError(f"The proof could not be judged: {why}")
        return LeanError(f"{result.verdict}: {why}")

    def run_cmd(self, state: CommandState, command: str) -> CommandState | LeanError:
        """For an entry `(repo, file, line)`: runs a command above that line."""
        if not (isinstance(state, CommandState) and isinstance(self.entry, tuple)):
            raise RuntimeError(f"{state} is not a command state of this Dojo.")
        handle = self._commands[state.id]
        path, line = (None, None) if handle else (str(self.entry[1]), self.entry[2])
        try:
            report = self._lean.run(
                lambda lean: run_snippet(
                    lean.workspace,
                    command,
                    path=path,
                    line=line,
                    state=handle,
                    timeout=self.timeout,
                )
            )
        except LeanMcpError as error:
            raise DojoCrashError(str(error)) from None
        if report.status == "TIMEOUT":
            raise DojoTacticTimeoutError(report.stopped)
        if report.state is None:
            return LeanError(_failure(report))
        self._commands.append(report.state)
        said = "\n".join(note.text for note in report.diagnostics)
        return CommandState(len(self._commands) - 1, said or None)

    def traced_theorem(self) -> dict[str, Any]:
        """The accepted proof as an entry of LeanDojo's benchmark, with its `traced_tactics`."""
        if self.proof is None:
            raise LeanMcpError("No proof has been finished.")
        task = replace(self._task, code=self.proof)
        entry = self._lean.run(lambda lean: traced_theorems(lean.workspace, task))[-1]
        return entry | {"url": self._url, "commit": self._commit}


def _failure(report: Report) -> str:
    errors = (note.text for note in report.diagnostics if note.severity == "error")
    return report.stopped or "\n".join(errors)
