"""What Lake and Lean say of a generated project, and how the server's reports differ from it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from lean_mcp.engine.results import Diagnostic, Hole
from lean_mcp.project.toolchain import Toolchain
from tools.differential_project.modules import Modules, below, path_of
from tools.lake_build import Build, Messages, as_lakes

_SORRY = re.compile(r"(?<![\w.])sorry")


@dataclass(frozen=True)
class FileReport:
    """The part of `lean-mcp check FILE --json` that is compared."""

    status: str = "PASS"
    diagnostics: list[Diagnostic] = field(default_factory=list)
    holes: list[Hole] = field(default_factory=list)
    stopped: str = ""
    rests_on: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class FolderReport:
    status: str
    files: dict[str, FileReport]
    unreached: dict[str, str]


def _differ(what: str, ours: Messages, lakes: Messages) -> Iterator[str]:
    if ours != lakes:
        yield f"{what}: only ours: {[*(ours - lakes)][:3]}; only Lake's: {[*(lakes - ours)][:3]}"


@dataclass(frozen=True)
class Reference:
    """Each comparison yields the differences that it finds."""

    modules: Modules
    build: Build

    def reached(self, name: str) -> bool:
        return not any(f"Lib.{other}" in self.build.failed for other in below(self.modules, name))

    def status(self, name: str) -> str:
        if f"Lib.{name}" in self.build.failed or not self.reached(name):
            return "FAIL"
        return "SORRY" if self._sorries(name) else "PASS"

    def _sorries(self, name: str) -> set[tuple[int, int]]:
        """Read from the text, as Lake's log lacks those whose warning is off."""
        lines = enumerate(self.modules[name].text.split("\n"), 1)
        return {(n, found.start() + 1) for n, line in lines for found in _SORRY.finditer(line)}

    def compare_status(self, name: str, status: str) -> Iterator[str]:
        if status != self.status(name):
            yield f"{path_of(name)}: {status}, where Lake has {self.status(name)}"

    def _compare_contents(self, name: str, report: FileReport) -> Iterator[str]:
        path = path_of(name)
        lakes = self.build.messages[path]
        own = [note for note in report.diagnostics if note.path in (None, path)]
        yield from _differ(path, as_lakes(own), lakes)
        ours, written = {(hole.line, hole.column) for hole in report.holes}, self._sorries(name)
        if errors := {line for line, _, severity, _ in lakes if severity == "error"}:
            # An error can hide a `sorry` of its command, and can leave unwritten ones in others.
            spans = [lines for _, lines in self.modules[name].lines() if errors.isdisjoint(lines)]
            sound = set() if 1 in errors else {line for lines in spans for line in lines}
            written = {place for place in written if place[0] in sound}
            ours &= written
        if ours != written:
            yield f"{path}: sorries at {sorted(ours)}, where the text has {sorted(written)}"

    def compare_file(self, name: str, report: FileReport) -> Iterator[str]:
        yield from self.compare_status(name, report.status)
        if report.stopped:
            yield f"{path_of(name)}: stopped: {report.stopped}"
        if self.reached(name):
            yield from self._compare_contents(name, report)
        # Above a failure we may know more than Lake. Below it, we must give Lake's errors.
        for path in map(path_of, filter(self.reached, below(self.modules, name))):
            ours = as_lakes(note for note in report.diagnostics if note.path == path)
            lakes = self.build.messages[path]
            errors = Messages({message: 1 for message in lakes if message[2] == "error"})
            yield from _differ(f"import {path}", Messages(set(ours)), errors)

    def compare_folder(self, report: FolderReport) -> Iterator[str]:
        status = min(map(self.status, self.modules), key=["FAIL", "SORRY", "PASS"].index)
        if report.status != status:
            yield f"the project: {report.status}, where Lake has {status}"
        for name in filter(self.reached, self.modules):
            if path_of(name) in report.unreached:
                yield f"{path_of(name)}: unreached, though Lake reaches it"
            yield from self._compare_contents(name, report.files.get(path_of(name), FileReport()))

    def compare_build(self, build: Build) -> Iterator[str]:
        """For a build in the server's copy, which must not have been misled by what it left."""
        if (build.succeeded, build.failed) != (self.build.succeeded, self.build.failed):
            yield f"the user's build ends otherwise:\n{build.log}"
        for path in map(path_of, self.modules):
            yield from _differ(
                f"the user's build of {path}", build.messages[path], self.build.messages[path]
            )

    async def compare_rests_on(
        self, name: str, report: FileReport, toolchain: Toolchain, root: Path
    ) -> list[str] | None:
        """With `#print axioms`, on the module's build in `root`. None if Lean cannot tell."""
        module = self.modules[name]
        theorems = [command.name for command in module.commands if command.kind == "theorem"]
        leans = set()
        if any(map(self._sorries, below(self.modules, name))):
            # The file's own sorries become an axiom, so what is left comes from its imports.
            body = module.text.removeprefix(module.header).replace("  sorry", "  exact own")
            text = f"{module.header}\naxiom own {{p : Prop}} : p{_SORRY.sub('own', body)}"
            first = text.count("\n") + 1
            text += "".join(f"#print axioms {theorem}\n" for theorem in theorems)
            done = await anyio.run_process(
                [toolchain.lean, "--json", "--stdin"],
                input=text.encode(),
                env=toolchain.env() | {"LEAN_PATH": str(root / ".lake/build/lib/lean")},
                check=False,
            )
            if done.returncode:  # Such as a name that is ambiguous at the end of the file.
                return None
            for message in map(json.loads, done.stdout.splitlines()):
                if (line := message["pos"]["line"]) >= first and "sorryAx" in message["data"]:
                    leans.add(theorems[line - first])
        ours = report.rests_on.keys() & theorems
        if ours == leans:
            return []
        return [f"{path_of(name)}: {sorted(ours)} rest on a sorry, where Lean has {sorted(leans)}"]
