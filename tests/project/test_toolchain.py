"""Other versions of Lean, and elan, are stood in for by scripts that answer as they do."""

import anyio
import pytest

from lean_mcp.errors import LeanMcpError
from lean_mcp.project import conda
from lean_mcp.project.toolchain import find_toolchain, pinned_version, read_pin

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


@pytest.mark.parametrize("pin", [None, "leanprover/lean4:v4.20.0", "4.20.0"])
async def test_a_lean_on_path_is_used_when_it_fits(home, pin):
    prefix = lean_at(home / "path", "4.20.0")
    found = await find(home, pin)
    assert (found.prefix, found.version, found.githash) == (prefix, "4.20.0", "abc")


@pytest.mark.parametrize("pin", ["v4.20.1", "v4.20.0-rc1", "v4.2.0", "stable", "me/lean4:v4.20.0"])
async def test_another_version_is_never_used_instead(home, installs, pin):
    lean_at(home / "path", "4.20.0")
    with pytest.raises(LeanMcpError, match=f"names {pin}.*Install elan"):
        await find(home, pin)
    assert not installs


async def test_elans_toolchains_are_found_without_path(home):
    lean_at(home / "path", "4.33.0")
    prefix = lean_at(home / ".elan/toolchains/leanprover--lean4---v4.21.0", "4.21.0")
    assert (await find(home, "leanprover/lean4:v4.21.0")).prefix == prefix


async def test_elan_is_asked_for_the_rest_and_its_answer_is_checked(home):
    prefix = lean_at(home / "linked", "4.22.0")
    body = f'[ "$3" = missing ] && echo no such toolchain >&2 && exit 1; echo {prefix}'
    script(home / ".elan/bin/elan", body)
    assert (await find(home, "my-build")).prefix == prefix
    with pytest.raises(LeanMcpError, match=r"elan gave Lean 4\.22\.0"):
        await find(home, "v4.23.0")
    with pytest.raises(LeanMcpError, match="no such toolchain"):
        await find(home, "missing")


async def test_conda_forge_is_used_for_no_lean_or_for_its_own_version(home, installs):
    assert (await find(home, None)).prefix.is_relative_to(home / "cache")
    lean_at(home / "path", "4.20.0")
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
    file.write_bytes(b"\xef\xbb\xbfleanprover/lean4:v4.33.0\r\n")
    assert read_pin(tmp_path / "below") == "leanprover/lean4:v4.33.0"
    for bad in (b"", b"two words", b"--help", b"\xff"):
        file.write_bytes(bad)
        with pytest.raises(LeanMcpError, match="lean-toolchain"):
            read_pin(tmp_path)
