"""Small Lake projects on real Lean."""

import os
import subprocess
import time

import psutil
import pytest

from lean_mcp.project.find_toolchain import find_toolchain
from lean_mcp.project.header import Header, Import
from lean_mcp.project.project import Project
from lean_mcp.settings import Settings
from lean_mcp.system.process import ChildDied, run
from tests.agent import VERSION

LIGHT = "prelude\nimport Init.Notation\n"
"""A module that starts so is built in a third of the time that importing all of Init takes."""
WITH_IO = "prelude\nimport Init.System.IO\n"
"""The least that a program needs."""
LAKEFILE = 'name = "p"\n[[lean_lib]]\nname = "Lib"\n'


@pytest.fixture(scope="session")
async def real_toolchain():
    return await find_toolchain(VERSION, Settings().cache_dir, print)


class Bench:
    """A project folder, with a cache and a data folder beside it."""

    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "pröject x"
        self.root.mkdir()
        self.progress = []

    def write(self, files, under=None):
        for name, text in files.items():
            file = (under or self.root) / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")

    def settings(self, **changes):
        places = {"cache_dir": self.folder / "cache", "data_dir": self.folder / "data"}
        return Settings(**{"project": self.root, **places, **changes})

    async def open(self, files=None, **changes):
        files = files or {}
        self.write(files if "lakefile.lean" in files else {"lakefile.toml": LAKEFILE, **files})
        self.project = await Project.open(self.settings(**changes), self.progress.append)
        return self.project

    async def setup(self, *modules, path=None, module=False):
        header = Header(module, tuple(map(Import, ("Init", *modules))))
        file = path and self.project.resolve(path)
        return await self.project.setup(header, file, self.progress.append)

    async def start(self, program, *flags):
        """A Lean program, whose `main` gets the request and reply paths."""
        self.write({"Program.lean": program})
        return await self.project.spawn(
            self.project.toolchain.lean, *flags, "--run", "Program.lean"
        )

    async def output_of(self, text):
        """What Lean prints for this text."""
        child = await self.start(text + "\ndef main (_ : List String) : IO Unit := pure ()\n")
        with pytest.raises(ChildDied) as died:
            await child.receive()
        await child.aclose()
        return died.value.output

    async def value_of(self, module, name):
        """The value of a definition, as a new Lean finds it in the built module."""
        self.write({"Value.lean": f"{LIGHT}import {module}\n#reduce {name}"})
        result = await run(self.project.launch([self.project.toolchain.lean, "Value.lean"]))
        assert result.code == 0, result.log
        return result.stdout.strip()

    def commit(self, files, name="dep"):
        """Commit files to a repository beside the project. Returns the commit."""
        repository = self.folder / name
        self.write(files, repository)
        git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org"]
        for args in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "x"]):
            subprocess.run([*git, *args], cwd=repository, check=True, capture_output=True)
        return subprocess.check_output([*git, "rev-parse", "HEAD"], cwd=repository, text=True)[:-1]


@pytest.fixture
def bench(tmp_path, real_toolchain, monkeypatch):
    monkeypatch.setenv("PATH", f"{real_toolchain.lean.parent}{os.pathsep}{os.environ['PATH']}")
    return Bench(tmp_path.resolve())


@pytest.fixture
def lake_calls(monkeypatch):
    """The commands with which Lake is run from here on."""
    from lean_mcp.project import lakerun

    calls, run = [], lakerun.run

    async def counted(launch, **options):
        calls.append(launch.command)
        return await run(launch, **options)

    monkeypatch.setattr(lakerun, "run", counted)
    return calls


@pytest.fixture
def gone():
    """Waits for a process to end, and tells whether it did."""

    def wait(pid):
        for _ in range(1000):
            try:
                if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                    return True
            except psutil.NoSuchProcess:
                return True
            time.sleep(0.01)
        return False

    return wait
