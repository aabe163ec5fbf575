"""Other versions of Lean, and elan, are stood in for by scripts that answer as they do."""

import argparse
import json
from types import SimpleNamespace

import anyio
import pytest

from lean_mcp.cli import doctor, init
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.find_toolchain import find_toolchain
from lean_mcp.project.pin import pinned_version, read_pin
from lean_mcp.project.root import find_root
from lean_mcp.project.toolchain import Toolchain
from lean_mcp.settings import Settings
from lean_mcp.system import conda
from tests.agent import make_project

pytestmark = pytest.mark.anyio


def script(file, body):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\n{body}\n")
    file.chmod(0o755)


def lean_at(prefix, version):
    script(prefix / "bin/lean", f"echo 'Lean (version {version}, some-cpu, commit abc, Release)'")
    script(prefix / "lib/lean/Init.olean", "")
    return prefix


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A machine with nothing on PATH but `path/bin`, as a client's stripped environment has."""
    home = tmp_path.resolve()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", str(home / "path/bin"))
    monkeypatch.delenv("ELAN_HOME", raising=False)
    monkeypatch.delenv("ELAN_TOOLCHAIN", raising=False)
    return home


@pytest.fixture
def installs(monkeypatch):
    asked = []

    async def install(spec, prefix, cache_dir, progress):
        asked.append(spec)
        lean_at(prefix, "4.33.0")

    monkeypatch.setattr(conda, "install", install)
    return asked


async def find(home, pin):
    return await find_toolchain(pin, home / "cache", print)


@pytest.mark.parametrize("pin", [None, "leanprover/lean4:v4.30.0", "4.30.0"])
async def test_a_lean_on_path_is_used_when_it_fits(home, pin):
    prefix = lean_at(home / "path", "4.30.0")
    found = await find(home, pin)
    assert (found.prefix, found.version, found.githash) == (prefix, "4.30.0", "abc")


@pytest.mark.parametrize(
    "pin", ["v4.30.1", "v4.30.0-rc1", "v4.300.0", "stable", "me/lean4:v4.30.0"]
)
async def test_another_version_is_never_used_instead(home, installs, pin):
    lean_at(home / "path", "4.30.0")
    with pytest.raises(LeanMcpError, match=f"names {pin}.*Install elan"):
        await find(home, pin)
    assert not installs


async def test_elans_toolchains_are_found_without_path(home):
    lean_at(home / "path", "4.33.0")
    prefix = lean_at(home / ".elan/toolchains/leanprover--lean4---v4.31.0", "4.31.0")
    assert (await find(home, "leanprover/lean4:v4.31.0")).prefix == prefix


async def test_elan_is_asked_for_the_rest_and_its_answer_is_checked(home):
    prefix = lean_at(home / "linked", "4.32.0")
    body = f'[ "$3" = missing ] && echo no such toolchain >&2 && exit 1; echo {prefix}'
    script(home / ".elan/bin/elan", body)
    assert (await find(home, "my-build")).prefix == prefix
    with pytest.raises(LeanMcpError, match=r"elan gave Lean 4\.32\.0"):
        await find(home, "v4.34.0")
    with pytest.raises(LeanMcpError, match="no such toolchain"):
        await find(home, "missing")


async def test_conda_forge_is_used_for_no_lean_or_for_its_own_version(home, installs):
    assert (await find(home, None)).prefix.is_relative_to(home / "cache")
    lean_at(home / "path", "4.30.0")
    assert (await find(home, "leanprover/lean4:v4.33.0")).version == "4.33.0"
    assert installs == ["lean4==4.33.0"] * 2


async def test_an_interrupted_install_is_redone_once_by_two_starts(tmp_path):
    prefix, said = tmp_path / "prefix", []
    script(prefix / "half-written", "")

    async def install(progress):
        await conda.install("libzlib", prefix, tmp_path, progress)

    with anyio.CancelScope() as scope:
        await install(lambda _: scope.cancel())
    assert not conda.installed(prefix)
    try:
        async with anyio.create_task_group() as group:
            group.start_soon(install, said.append)
            group.start_soon(install, said.append)
    except* LeanMcpError as errors:
        if "error sending request" not in str(errors.exceptions[0]):
            raise
        pytest.skip("conda-forge cannot be reached")
    assert conda.installed(prefix)
    assert list(prefix.glob("lib/libz.*"))
    assert not (prefix / "half-written").exists()
    assert sum(line.startswith("Installing") for line in said) == 1


def test_pins(tmp_path):
    assert pinned_version("leanprover/lean4-nightly:nightly-2026-01-02") == "nightly-2026-01-02"
    file = tmp_path / "lean-toolchain"
    file.write_bytes(b"\xef\xbb\xbfleanprover/lean4:v4.33.0\r\nelan reads one line\n")
    assert read_pin(tmp_path / "below") == "leanprover/lean4:v4.33.0"
    for bad in (b"", b"two words", b"--help", b"\xff", b"a\0b", b"./missing", b"/" + b"x" * 999):
        file.write_bytes(bad)
        with pytest.raises(LeanMcpError, match="lean-toolchain"):
            read_pin(tmp_path)


def override(home, folder, name):
    (home / ".elan").mkdir(exist_ok=True)
    (home / ".elan/settings.toml").write_text(
        f'version = "12"\n[overrides]\n{json.dumps(str(folder))} = "{name}"\n'
    )


def test_the_name_comes_from_where_elan_takes_it(home, monkeypatch):
    root = home / "outer/project"
    root.mkdir(parents=True)
    override(home, root.parent, "from-above")
    assert read_pin(root) == "from-above"
    (root / "lean-toolchain").write_text("nearer")
    assert read_pin(root) == "nearer"
    override(home, root, "same-folder")
    assert read_pin(root) == "same-folder"
    monkeypatch.setenv("ELAN_TOOLCHAIN", "")
    assert read_pin(root) == "same-folder"
    monkeypatch.setenv("ELAN_TOOLCHAIN", "variable")
    assert read_pin(root) == "variable"


def test_a_folder_with_an_override_is_a_project(home):
    (home / "loose/below").mkdir(parents=True)
    override(home, home / "loose", "v4.30.0")
    assert find_root(Settings(project=home / "loose/below")) == home / "loose"
    (home / ".elan/settings.toml").write_text("overrides = 1")
    with pytest.raises(LeanMcpError, match="elan's settings"):
        read_pin(home)


@pytest.mark.parametrize("path", ["../my lean", "./stage1", "stage1", "build/release/stage1"])
async def test_a_path_starts_at_the_folder_of_its_file(home, path):
    (home / "project/below").mkdir(parents=True)
    prefix = lean_at((home / "project" / path).resolve(), "4.36.0-pre")
    lean_at(home / "path", "4.33.0")
    (home / "project/lean-toolchain").write_text(f"{path}\n")
    assert (await find(home, read_pin(home / "project/below"))).prefix == prefix


@pytest.mark.parametrize("path", [".lake/build/lean", "out/lean"])
def test_a_lean_that_a_build_could_replace_is_refused(home, path):
    root = make_project(home / "project")
    (root / "out/ir").mkdir(parents=True)
    lean_at(root / path, "4.33.0")
    (root / "lean-toolchain").write_text(path)
    with pytest.raises(LeanMcpError, match="could replace"):
        read_pin(root)


@pytest.mark.parametrize(
    "pin",
    ["leanprover/lean4:v4.9.0-rc1", "v4.15.0", "4.19.0", "me/lean4:v4.23.0", "me/lean:3.51.1"],
)
async def test_an_old_lean_is_refused_before_it_is_downloaded(home, pin):
    script(home / ".elan/bin/elan", f"echo > {home}/asked")
    (home / "lean-toolchain").write_text(pin)
    with pytest.raises(LeanMcpError, match=f"too old.* 4.24 or later.*/lean-toolchain names {pin}"):
        await find(home, read_pin(home))
    assert not (home / "asked").exists()


@pytest.mark.parametrize("pin", [None, "stable", "nightly-2025-01-02", "./path"])
async def test_an_old_lean_is_refused_whatever_it_is_called(home, installs, pin):
    prefix = lean_at(home / "path", "4.16.0-nightly-2025-01-02")
    script(home / ".elan/bin/elan", f"echo {prefix}")
    if pin:
        (home / "lean-toolchain").write_text(pin)
    with pytest.raises(LeanMcpError, match=r"Lean 4\.16\.0-nightly-2025-01-02 is too old"):
        await find(home, read_pin(home))
    assert not installs


async def test_every_tool_says_that_the_lean_is_too_old(serve, tmp_path):
    root = make_project(tmp_path / "project")
    (root / "lean-toolchain").write_text("leanprover/lean4:v4.9.0\n")
    statement = "theorem t : True := sorry"
    calls = {
        "lean_compile": {"path": "Lib.lean"},
        "lean_edit": {"path": "Lib.lean", "old": "a", "new": "b"},
        "lean_fix": {"path": "Lib.lean"},
        "lean_refactor": {"action": "rename", "name": "a", "to": "b"},
        "lean_goals": {"path": "Lib.lean", "line": 1},
        "lean_try": {"path": "Lib.lean", "line": 1, "tactics": ["rfl"]},
        "lean_run": {"code": statement},
        "lean_lookup": {"name": "Nat.add"},
        "lean_search": {"query": "Nat.add"},
        "lean_problem": {"name": "t", "statement": statement},
        "lean_submit": {"statement": statement, "code": statement},
        "lean_legality": {"statement": statement, "code": statement},
        "lean_audit": {},
        "lean_plan": {"problem": "t"},
        "lean_notes": {"problem": "t"},
    }
    async with serve(root) as agent:
        for tool in (await agent.client.list_tools()).tools:
            assert "Lean 4.9.0 is too old" in await agent.error(tool.name, **calls[tool.name])


async def test_doctor_warns_of_an_old_gmp_but_not_of_the_lean_that_init_takes(home):
    with pytest.raises(LeanMcpError, match="official") as asked:
        await init.run(Settings(), argparse.Namespace(folder=home / "new", mathlib=True))
    taken = str(asked.value).partition("lean4:v")[2].partition(",")[0]
    expected = {taken: "ok", "4.36.0": "ok", "4.33.0": "warning", "4.34.0-rc1": "warning"}
    for version, status in expected.items():
        ws = SimpleNamespace(project=SimpleNamespace(toolchain=Toolchain(home, version, "")))
        assert (await doctor._toolchain(ws)).status == status


def test_the_judge_cannot_be_given_the_memory_to_overflow_a_reference_count(home):
    allowed = {
        version: Toolchain(home, version, "").judge_memory_mb(64000)
        for version in (
            "4.24.0",
            "4.33.1",
            "4.34.0",
            "4.35.0-rc1",
            "4.34.1",
            "4.35.0",
            "4.36.0-rc1",
        )
    }
    assert list(allowed.values()) == [12288] * 4 + [64000] * 3
    assert Toolchain(home, "4.33.0", "").judge_memory_mb(300) == 300
