"""New texts for some of the project's files: checked as a whole, and only then written."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from lean_mcp.api.refactoring.meanings import other_meaning, would_fail
from lean_mcp.api.refactoring.project_files import LeanFile, ProjectFiles, Refused
from lean_mcp.api.refactoring.text_edits import EditedText
from lean_mcp.api.undo import write_all
from lean_mcp.api.workspace import Conflict, Workspace
from lean_mcp.engine.activity import activity
from lean_mcp.engine.builds.shortcuts import ModuleResult
from lean_mcp.engine.builds.trial import TrialBuild
from lean_mcp.engine.operations.checking import Checked
from lean_mcp.engine.operations.refactoring import FileNames, ReadNames
from lean_mcp.engine.results import Stopped
from lean_mcp.project.lake import ImportFailure, ImportsFailed


class WouldBreak(Refused):
    """The proposed texts fail. Other texts for the same change may pass."""


class ProposedTexts:
    """Give it the files from the lowest up, and compare the commands of each. Then `finish` it."""

    def __init__(
        self,
        ws: Workspace,
        files: ProjectFiles,
        trial: TrialBuild,
        before: Mapping[LeanFile, ModuleResult],
    ) -> None:
        """Use `open`."""
        self._ws, self._files, self._trial, self._before = ws, files, trial, before
        self._texts: dict[LeanFile, EditedText] = {}
        self.notes: list[str] = []
        """What the caller should know, and did not spell out."""

    @classmethod
    async def open(cls, ws: Workspace, files: ProjectFiles, changing: Iterable[LeanFile]) -> Self:
        """The errors that the project has now will not count against it."""
        modules = [file for file in files.above(*changing) if file.module]
        results = await ws.engine.check_modules([file.path for file in modules])
        before = {file: results.get(file.path, ModuleResult()) for file in modules}
        shortcuts = await (await ws.engine.backend()).shortcuts()
        return cls(ws, files, TrialBuild(ws.engine, shortcuts, ws.settings.build_timeout), before)

    @property
    def changed(self) -> list[LeanFile]:
        return [file for file, text in self._texts.items() if text.edits]

    async def read(self, file: LeanFile, text: EditedText, request: ReadNames) -> FileNames:
        """Takes a new text for a file, and checks it on those that its imports were given."""
        imported = file.saved is None or len(self._files.above(file)) > 1
        if (
            text.edits
            and not self._trial.crosses_imports
            and (imported or {*self.changed} - {file})
        ):
            raise Refused(
                "in this project only Lake can check a change across files, and only after it is "
                "written. lean_refactor needs Lean 4.33, the `reuse` setting, and a lakefile "
                "without `precompileModules`, `needs` or `extraDepTargets`."
            )
        self._texts[file], new = text, text.data.decode()
        self._ws.accept(new, file.name)
        self._trial.propose(file.path, new)
        activity().status = f"Checking the new text of {file.name}"
        try:
            names = await self._trial.call(request, file.path, new)
        except ImportsFailed as failed:
            cause = failed.errors[0]
            message = would_fail(cause.path or file.name, cause.line, cause.message)
            raise WouldBreak(message) from None
        except Stopped as stopped:
            raise Refused(f"{file.name} could not be checked. {stopped}") from None
        if names.header:
            raise WouldBreak(would_fail(file.name, names.header[0].line, names.header[0].text))
        return names

    async def finish(self, alike: Sequence[str] = ()) -> None:
        """Checks the importers: none may get an error, or another meaning.

        `alike` are names that count as one, the longest first.
        """
        modules = [*dict.fromkeys([*self._before, *(f for f in self._texts if f.module)])]
        results = await self._trial.check_modules([file.path for file in modules])
        for file in modules if self._trial.crosses_imports else ():
            was, now = self._before.get(file, ModuleResult()), results[file.path]
            if now.stopped:
                raise Refused(f"{file.name} could not be checked. {now.stopped}")
            if now.faults or file not in self._texts:
                known = Counter(error.line for error in _errors(was))
                for error in _errors(now):
                    known[error.line] -= 1
                    if known[error.line] < 0:
                        raise WouldBreak(would_fail(file.name, error.line, error.message))
        for file, was in self._before.items() if self._trial.crosses_imports else ():
            now = results[file.path]
            if now.blocked_by and not was.blocked_by:
                raise WouldBreak(f"{file.name} could no longer load its imports.")
            if file in self._texts:
                continue
            if was.checked and now.checked and _sorries(now.checked) > _sorries(was.checked):
                raise WouldBreak(f"a proof in {file.name} would fall back on `sorry`.")
            if not (was.version and now.version):
                raise Refused(f"{file.name} could not be checked. Try lean_compile on it.")
            if changed := await self._trial.changed(was.version, now.version, alike):
                raise WouldBreak(other_meaning(f"`{min(changed)}` in {file.name}"))

    async def write(self) -> None:
        ws = self._ws
        await ws.engine.remember_builds()
        await activity().attended()
        if not self._files.unchanged():
            raise Conflict("Nothing changed: a file of the project was edited meanwhile.")
        changes = {
            ws.project.resolve(str(f.path), write=True): (f.saved, self._texts[f].saved(f.saved))
            for f in self.changed
        }
        for file in self._files.all:
            text = self._texts[file].saved(file.saved) if file in self._texts else file.saved
            if (real := file.path.resolve()) in changes and changes[real][1] != text:
                raise Refused(
                    f"{ws.project.display(real)} is linked to from another file of the project, "
                    "and the two would need different texts."
                )
        write_all(ws, changes)
        self._trial.keep()
        # The reply rests on the files as they are now, and no longer on those that were read.
        inputs = activity().inputs
        for key in inputs.keys() - changes.keys():
            del inputs[key]


def _sorries(checked: Checked) -> int:
    return sum(command.sorry for command in checked.commands)


def _errors(result: ModuleResult) -> list[ImportFailure]:
    return [*result.faults, *(result.checked.errors if result.checked else ())]
