"""Works on one generated project as an agent and its user do, and compares the answers."""

import random
import sys
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from difflib import unified_diff
from os.path import commonprefix
from pathlib import Path
from typing import Any, TypeVar

import anyio
import msgspec
from mcp import Client

from lean_mcp.api.lazy_workspace import LazyWorkspace
from lean_mcp.project.toolchain import Toolchain
from lean_mcp.server import commands
from lean_mcp.server.app import make_server
from lean_mcp.server.calls import Calls
from lean_mcp.server.daemon.messages import CheckCommand
from lean_mcp.server.stats import Stats
from lean_mcp.settings import Settings
from tools.differential_project.edits import Editor
from tools.differential_project.modules import LAKEFILE, Modules, path_of
from tools.differential_project.reference import FileReport, FolderReport, Reference
from tools.lake_build import lake_build
from tools.soak.site import call

T = TypeVar("T")


class Disagreement(Exception):
    """An answer of the server's is not Lake's."""


def _require(differences: Iterable[str]) -> None:
    if found := list(differences):
        raise Disagreement("\n".join(found))


def _write(root: Path, modules: Modules) -> None:
    for name, module in modules.items():
        file = root / path_of(name)
        if not file.exists() or file.read_bytes() != module.text.encode():
            file.write_bytes(module.text.encode())


def _uncorrected(reply: str) -> str:
    if "Correction:" in reply:
        raise Disagreement(f"The server took an answer back:\n{reply}")
    return reply


class Server:
    """It runs in this process, which makes a restart cheap, and watches the files as usual."""

    def __init__(self, client: Client, calls: Calls) -> None:
        self._client, self._calls = client, calls

    @classmethod
    @asynccontextmanager
    async def start(cls, settings: Settings) -> AsyncIterator["Server"]:
        async with LazyWorkspace.open(settings) as workspace:
            workspace.show = lambda _: None
            workspace.tasks.start(workspace.stay_warm)
            calls = Calls(workspace, Stats())
            async with Client(make_server(lambda _: (calls, "agent"))) as client:
                yield cls(client, calls)

    async def call(self, tool: str, **arguments: Any) -> str:
        return _uncorrected(await call(self._client, tool, **arguments))

    async def check(self, path: str, report: type[T]) -> T:
        """What `lean-mcp check PATH --json` prints."""
        reply = await commands.answer(self._calls, CheckCommand(path, False, True), "agent")
        if reply.is_error:
            raise Disagreement(f"check {path}: {reply.text}")
        return msgspec.json.decode(_uncorrected(reply.text), type=report)


class Trial:
    """`folder` gets two copies of the project: `ours` for the server, and `lake` for Lake."""

    def __init__(
        self,
        folder: Path,
        seed: int,
        settings: Settings,
        toolchain: Toolchain,
        *,
        size: int | None = None,
        files_only: bool = False,
    ) -> None:
        self.rng = random.Random(seed)
        self.editor = Editor(self.rng)
        self.modules = self.editor.project(size)
        self.ours, self.lakes = folder / "ours", folder / "lake"
        self.history: list[str] = []
        self.counts: Counter[str] = Counter()
        self._settings = settings.model_copy(
            update={"project": self.ours, "data_dir": folder / "data", "hint_wait": 0}
        )
        self._toolchain, self._files_only = toolchain, files_only
        self._building = self.modules
        self._branches = {"b0": self.modules}
        self._branch = "b0"
        self._reference: Reference | None = None
        self._edit_status: tuple[str, str] | None = None

    async def run(self, edits: int) -> str | None:
        """The first disagreement, if there is one."""
        for root in (self.ours, self.lakes):
            (root / "Lib").mkdir(parents=True)
            (root / "lakefile.toml").write_text(LAKEFILE)
            (root / "lean-toolchain").write_text(f"leanprover/lean4:v{self._toolchain.version}\n")
            (root / ".gitignore").write_text(".lake\n")
            _write(root, self.modules)
        await self._git("init", "--initial-branch", self._branch)
        if self.rng.random() < 0.8:
            await lake_build(self._toolchain, self.ours)
        while self.counts["edits"] < edits:
            self._note("start a server")
            async with Server.start(self._settings) as server:
                try:
                    await self._session(server, edits)
                except Disagreement as found:
                    return f"step {self.counts['steps']}: {found}"
        return None

    def _note(self, event: str) -> None:
        self.history.append(f"step {self.counts['steps']}: {event}")

    async def _git(self, *arguments: str) -> None:
        options = ["user.name=test", "user.email=test@example.invalid", "commit.gpgsign=false"]
        command = ["git", *(word for option in options for word in ("-c", option)), *arguments]
        await anyio.run_process(command, cwd=self.ours, env=self._toolchain.env())

    async def _session(self, server: Server, edits: int) -> None:
        while self.counts["edits"] < edits:
            self.counts["steps"] += 1
            await self._change(server)
            await self._compare(server)
            last = self.counts["edits"] >= edits
            if last or self.rng.random() < 0.05:
                # Lake's build follows after two seconds, and may correct an answer.
                self._note("pause")
                await anyio.sleep(min(edits / 10, 6) if last else self.rng.uniform(0.5, 3.5))
                await self._compare(server)
            if self.rng.random() < 0.08:
                return

    async def _change(self, server: Server) -> None:
        rng = self.rng
        if self.modules is not self._building and rng.random() < 0.85:
            await self._apply(server, "take back", self._building)
        if rng.random() < 0.05:
            await self._switch_branch()
        if rng.random() < 0.2:
            name = rng.choice(list(self.modules))
            line = rng.randint(1, self.modules[name].text.count("\n"))
            self._note(f"lean_goals {path_of(name)}:{line}")
            await server.call("lean_goals", path=path_of(name), line=line)
        # An agent often stays in one file for a few edits.
        stay = rng.choice(list(self.modules)) if rng.random() < 0.5 else None
        for _ in range(rng.choice([1, 1, 2, 3, 4, 5, 6])):
            await self._apply(server, *self.editor.edit(self.modules, stay))

    async def _apply(self, server: Server, kind: str, modules: Modules) -> None:
        for name in (name for name in modules if modules[name].text != self.modules[name].text):
            path, old, new = path_of(name), self.modules[name].text, modules[name].text
            by_tool = self.rng.random() < 0.35
            diff = [*unified_diff(old.split("\n"), new.split("\n"), n=0, lineterm="")][2:]
            way = "by lean_edit" if by_tool else "on disk"
            self._note("\n    ".join([f"{kind} in {path}, {way}", *diff]))
            self.counts["edits"] += 1
            self._edit_status = None
            if by_tool:
                # From the last line that stays, so that `old` is never empty.
                same = len(commonprefix([old, new]))  # noqa: RUF071
                start = old.rfind("\n", 0, same - 1) + 1
                line = old.count("\n", 0, start) + 1
                reply = await server.call(
                    "lean_edit", path=path, old=old[start:], new=new[start:], line=line
                )
                if (self.ours / path).read_bytes() != new.encode():
                    raise Disagreement(f"lean_edit did not write {path}: {reply}")
                self._edit_status = name, reply.split()[0]
            else:
                (self.ours / path).write_bytes(new.encode())
        self.modules = modules

    async def _switch_branch(self) -> None:
        await self._git("add", "Lib")
        await self._git("commit", "--allow-empty", "--message", "work")
        self._branches[self._branch] = self.modules
        if len(self._branches) == 1:
            await self._git("branch", "b1")
            self._branches["b1"] = self.modules
        self._branch = "b1" if self._branch == "b0" else "b0"
        self._note(f"git switch {self._branch}")
        await self._git("switch", self._branch)
        self.modules = self._branches[self._branch]
        self.counts["branch switches"] += 1

    async def _lakes_answer(self) -> Reference:
        if self._reference is None or self._reference.modules is not self.modules:
            _write(self.lakes, self.modules)
            build = await lake_build(self._toolchain, self.lakes)
            if not (build.succeeded or build.failed):
                sys.exit(f"Lake cannot build in {self.lakes}:\n{build.log}")
            self._reference = Reference(self.modules, build)
            self.counts["steps that build"] += build.succeeded
            if build.succeeded:
                self._building = self.modules
        return self._reference

    async def _compare(self, server: Server) -> None:
        rng, names = self.rng, list(self.modules)
        name = names[-1] if rng.random() < 0.6 else rng.choice(names)
        path = path_of(name)
        whole = rng.random() < 0.3 and not self._files_only
        whole_first, user_builds, axioms = (rng.random() < share for share in (0.5, 0.06, 0.5))
        # The server answers first. While Lake ran, its own build would catch up.
        folder = await self._check_folder(server) if whole and whole_first else None
        self._note(f"check {path}")
        report = await server.check(path, FileReport)
        reply = await server.call("lean_compile", path=path)
        if whole and not whole_first:
            folder = await self._check_folder(server)

        reference = await self._lakes_answer()
        self.counts["files compared"] += 1
        if self._edit_status:
            _require(reference.compare_status(*self._edit_status))
        _require(reference.compare_file(name, report))
        _require(reference.compare_status(name, reply.split()[0]))
        if folder:
            self.counts["projects compared"] += 1
            _require(reference.compare_folder(folder))
        if reference.status(name) != "FAIL" and not self._files_only:
            if ("\nrests on sorry:" in reply) != bool(report.rests_on):
                raise Disagreement(f"{path}: rests on {report.rests_on}, but the reply is {reply}")
            if axioms:
                found = await reference.compare_rests_on(name, report, self._toolchain, self.lakes)
                self.counts["axioms skipped" if found is None else "axioms compared"] += 1
                _require(found or ())
        if user_builds:
            self._note("lake build by the user")
            self.counts["builds by the user"] += 1
            _require(reference.compare_build(await lake_build(self._toolchain, self.ours)))

    async def _check_folder(self, server: Server) -> FolderReport:
        self._note("check the project")
        return await server.check(".", FolderReport)
