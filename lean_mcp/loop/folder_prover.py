"""The loop on a folder as one problem. The agent works in a copy of the user's project.

What it records as a verdict's source is the files that differ from the locked ones, as JSON.
"""

from collections.abc import Iterator
from difflib import unified_diff

from anyio.to_thread import run_sync

from lean_mcp.errors import LeanMcpError
from lean_mcp.loop import prompt_additions
from lean_mcp.loop.events import Judged
from lean_mcp.loop.prover import Prover
from lean_mcp.problems.audit.project_builds import sources_of
from lean_mcp.problems.folder.folder_judging import judge_folder
from lean_mcp.problems.folder.folder_opening import open_folder
from lean_mcp.problems.folder.locked_folder import changed_files, load_folder
from lean_mcp.problems.judging import Unjudged
from lean_mcp.problems.notes import notes
from lean_mcp.project.revision import Files, is_module, working_files
from safeverify.verdict import Rule, Status, Violation


class FolderProver(Prover):
    async def _lock(self) -> str:
        ws, name, task = self._ws, self._name, self._task
        if new := not ws.store.is_folder(name):
            await self._put(task.files)  # The copy may have outlived its store.
            opened = await open_folder(ws, name, task.folder, task.targets)
            if opened.reasons:
                return "\n".join(opened.reasons)
        self._locked = load_folder(ws.store, name)
        self._working_file, self._answers = self._locked.path, {}
        past = self.record.iterations
        # The run has changed machines, or has lost its copy.
        if (sources := [it.verdict.source for it in past if it.verdict]) and not changed_files(
            await self._source()
        ):
            await self._put(self._locked.files_with(sources[-1]))
        if new and (kept := [it.notes for it in past if it.notes]):
            await notes(ws, name, replace=kept[-1])
        return ""

    async def _put(self, files: Files) -> None:
        """Makes these the copy's modules."""
        ws = self._ws
        old, new = sources_of(await run_sync(working_files, ws.project)), sources_of(files)
        for path in filter(is_module, old.keys() | new.keys()):
            if old.get(path) != new.get(path):
                ws.write(ws.project.root / path, new.get(path))

    async def _source(self) -> str:
        return self._locked.changes_in(sources_of(await run_sync(working_files, self._ws.project)))

    async def _submit(self, source: str) -> Judged:
        try:
            judged = await judge_folder(self._ws, self._locked, self._locked.files_with(source))
        except Unjudged:
            raise
        except LeanMcpError as error:
            raise Unjudged(Violation(Rule.CRASH, None, str(error))) from None
        return Judged(
            status=judged.verdict.status,
            reply=self._tools.describe(judged.verdict),
            source=source,
            receipt=judged.record(self._ws, self._name).as_json(),
        )

    async def _prompt(self) -> str:
        try:
            state = await self._tools.state(self._ws, self._name)
        except LeanMcpError as error:  # The agent may be able to mend it.
            state = str(error)
        return prompt_additions.folder_attempt(self._name, self._config.turns, state)

    async def _save_solution(self) -> None:
        """A part of the targets is worth keeping too."""
        if self.record.stalled:
            return
        best = self.record.verdict
        passed = best is not None and best.status is not Status.REJECTED
        if not passed:
            given = (it.verdict for it in reversed(self.record.iterations) if it.verdict)
            best = max(given, key=lambda verdict: verdict.settled, default=None)
        patch = "".join(_patch(self._task.files, best.source)) if best else ""
        await run_sync(lambda: self._config.folder.save_patch(self._name, patch, passed=passed))


def _patch(originals: Files, changes: str) -> Iterator[str]:
    """For `git apply` or `patch -p1`. A file keeps its line ends."""
    for path, text in changed_files(changes).items():
        old = originals.get(path, b"").decode(errors="surrogateescape")
        new = (text or "").replace("\n", "\r\n" if "\r\n" in old else "\n")
        before = f"a/{path}\t" if path in originals else "/dev/null"
        after = "/dev/null" if text is None else f"b/{path}\t"
        for line in unified_diff(_lines(old), _lines(new), before, after):
            yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _lines(text: str) -> list[str]:
    """`splitlines` would also break at a form feed, which `patch` does not."""
    *whole, last = text.split("\n")
    return [*(f"{line}\n" for line in whole), *filter(None, [last])]
