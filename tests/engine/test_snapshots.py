"""A new worker starts from what an earlier one saved, and only if that changes no answer.

The files here are quick, so the bar for a snapshot is lowered.
"""

import os
import shutil

import anyio
import psutil
import pytest

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine import snapshots
from lean_mcp.engine.operations.checking import Check, GoalsAt
from lean_mcp.engine.snapshot_store import Label, SnapshotStore
from lean_mcp.engine.source import Source
from lean_mcp.settings import Settings
from tests.agent import make_project

pytestmark = pytest.mark.anyio

TEXT = """\
prelude
import Lib.Low
def next (n : Nat) := n + low
theorem first (n : Nat) : next n = n + 1 := by
  unfold next
  rfl
theorem second : next 1 = 2 := first 1
example : (include_str "data.txt") = "the old data" := rfl
"""
LOW = "prelude\nimport Init.System.FilePath\ndef low := 1\n"
COMMANDS = 4


class Saved:
    """A project in which `TEXT` was open, with the snapshots of that."""

    def __init__(self, ws, folder):
        self.ws, self.folder = ws, folder
        self.file = ws.project.root / "Lib/High.lean"

    async def call(self, request, text=TEXT, role="edit"):
        source = Source(text, self.file, str(self.file))
        return await self.ws.engine.call(request, source, role=role)

    async def check(self, text=TEXT, role="edit"):
        """How many commands ran, and the lines of those that failed."""
        checked = await self.call(Check(), text, role)
        return checked.elaborated, [command.line for command in checked.commands if command.failed]

    def files(self):
        return sorted(self.folder.glob("*.snapshot"), key=lambda file: file.stat().st_size)

    async def end_workers(self):
        for worker in self.ws.pool.workers():
            psutil.Process(worker.pid).kill()
        while self.ws.pool.workers():
            await anyio.sleep(0.01)


@pytest.fixture(scope="module")
async def project(tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("project"))
    (root / "Lib/Low.lean").write_text(LOW)
    (root / "Lib/High.lean").write_text(TEXT)
    (root / "Lib/data.txt").write_text("the old data")
    folder = tmp_path_factory.mktemp("cache") / "snapshots"
    settings = Settings(project=root, data_dir=tmp_path_factory.mktemp("data"), engine="worker")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(snapshots, "SnapshotStore", lambda _, budget: SnapshotStore(folder, budget))
        async with Workspace.open(settings) as ws:
            if ws.project.toolchain.before(4, 33):
                pytest.skip("This Lean has no snapshots.")
            saved = Saved(ws, folder)
            with pytest.MonkeyPatch.context() as eager, anyio.fail_after(500):
                for name in ("SLOW_DOCUMENT_SECONDS", "IDLE_SECONDS", "PAUSE_SECONDS"):
                    eager.setattr(snapshots, name, 0)
                assert await saved.check() == (COMMANDS, [])
                while len(saved.files()) < 2:
                    await anyio.sleep(0.05)
            shutil.copytree(folder, folder.with_name("kept"))
            yield saved
    shutil.rmtree(folder.parent)


@pytest.fixture
async def saved(project):
    await project.end_workers()
    shutil.rmtree(project.folder)
    shutil.copytree(project.folder.with_name("kept"), project.folder)
    return project


async def test_a_new_worker_runs_only_what_changed_or_reads_files(saved):
    goals = await saved.call(GoalsAt(6))
    assert goals.before == ["n : Nat\n⊢ n + low = n + 1"]
    await saved.end_workers()
    (data := saved.file.with_name("data.txt")).write_text("the new data")
    assert await saved.check() == (1, [8])
    data.write_text("the old data")
    await saved.end_workers()
    assert await saved.check(TEXT.replace("  rfl\n", "  skip\n")) == (2, [4])
    assert await saved.check(TEXT.replace("n + low", "low")) == (COMMANDS, [4])


async def test_no_other_role_loads_one(saved):
    assert await saved.check(role="submission") == (COMMANDS, [])


async def test_a_flipped_byte_is_found(saved):
    for file in saved.files():
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content)
    assert await saved.check() == (COMMANDS, [])
    assert saved.files() == []


@pytest.mark.parametrize("which", [0, 1], ids=["header", "document"])
async def test_a_crash_on_one_with_a_right_checksum_is_survived(saved, tmp_path, which):
    store, file = SnapshotStore(saved.folder, 1 << 30), saved.files()[which]
    snapshot = store.lend(file.stem, tmp_path)
    content = snapshot.path.read_bytes()
    (tmp_path / "spoiled").write_bytes(content[:96] + b"\x10" * len(content))
    store.add(tmp_path / "spoiled", snapshot.label)
    assert (await saved.check())[1] == []
    assert not file.exists()


async def test_a_rebuilt_import_is_not_taken_for_the_old_one(saved):
    """It comes last, since the snapshots never fit again."""
    (saved.ws.project.root / "Lib/Low.lean").write_text(LOW.replace("1", "2"))
    assert await saved.check() == (COMMANDS, [4])


async def test_imports_whose_helper_makes_a_reference_are_not_saved(saved, monkeypatch, caplog):
    (saved.ws.project.root / "Lib/State.lean").write_text(
        "prelude\nimport Init.System.IO\n"
        "def newCounter : IO (IO.Ref Nat) := IO.mkRef 0\n"
        "initialize counter : IO.Ref Nat ← newCounter\n"
    )
    for name in ("SLOW_DOCUMENT_SECONDS", "IDLE_SECONDS"):
        monkeypatch.setattr(snapshots, name, 0)
    monkeypatch.setattr(snapshots, "_CLOCK_LAG_NS", 0)
    caplog.set_level("DEBUG", snapshots.__name__)
    before = saved.files()
    assert await saved.check("prelude\nimport Lib.State\ndef one := 1\n") == (1, [])
    with anyio.fail_after(100):
        while "No snapshot" not in caplog.text and saved.files() == before:
            await anyio.sleep(0.05)
    assert saved.files() == before


def test_the_least_recently_used_go_first_and_damaged_ones_at_once(tmp_path):
    store, written = SnapshotStore(tmp_path / "store", 2500), tmp_path / "written"
    written.write_bytes(b"x" * 1000)
    for age, key in enumerate("ab"):
        store.add(written, Label(key, ""))
        os.utime(used := tmp_path / f"store/{key}.snapshot", (0, used.stat().st_mtime - 9 + age))
    assert store.lend("a", tmp_path).path.read_bytes().startswith(b"x" * 1000)
    store.add(written, Label("c", ""))
    assert [store.has(key) for key in "abc"] == [True, False, True]

    (tmp_path / "store/a.snapshot").rename(tmp_path / "store/other.snapshot")
    os.truncate(tmp_path / "store/c.snapshot", 500)
    assert [store.lend(key, tmp_path) for key in ("other", "c")] == [None, None]
    assert [*(tmp_path / "store").iterdir()] == []


@pytest.mark.parametrize(
    "make",
    [os.symlink, os.link, lambda _, path: os.mkfifo(path), lambda _, p: p.write_bytes(b"x" * 999)],
    ids=["symbolic link", "hard link", "pipe", "over the budget"],
)
def test_only_a_regular_file_within_the_budget_is_taken(tmp_path, make):
    (tmp_path / "secret").write_text("secret")
    make(tmp_path / "secret", tmp_path / "written")
    store = SnapshotStore(tmp_path / "store", 1000)
    with pytest.raises(OSError):
        store.add(tmp_path / "written", Label("a", ""))
    assert not store.has("a")
