import os
import shutil

import anyio
import pytest

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.header import Header, Import
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.project.lakefile import Lakefile
from lean_mcp.project.project import Project
from tests.project.bench import LIGHT, WITH_IO

pytestmark = pytest.mark.anyio

CHAIN = {"Lib/A.lean": LIGHT + "def a := 1\n", "Lib/B.lean": LIGHT + "import Lib.A\ndef b := a\n"}
OPTIONS_TOML = """
name = "p"
leanOptions = {autoImplicit = false, pp.unicode.fun = true}
moreServerOptions = {autoImplicit = true, maxHeartbeats = 7}
moreLeanArgs = ["-DmaxSynthPendingDepth=3"]
[[lean_lib]]
name = "Lib"
srcDir = "src"
leanOptions = {maxRecDepth = 99}
weakLeanArgs = ["-D", "warningAsError=true"]
[[lean_lib]]
name = "Other"
globs = ["Other.+"]
"""
OPTIONS_LEAN = """
import Lake
open Lake DSL
package p where
  leanOptions := #[⟨`autoImplicit, false⟩, ⟨`pp.unicode.fun, true⟩]
  moreServerOptions := #[⟨`autoImplicit, true⟩, ⟨`maxHeartbeats, .ofNat 7⟩]
  moreLeanArgs := #["-DmaxSynthPendingDepth=3"]
lean_lib Lib where
  srcDir := "src"
  leanOptions := #[⟨`maxRecDepth, .ofNat (100 - 1)⟩]
  weakLeanArgs := #["-D", "warningAsError=true"]
lean_lib Other where
  globs := #[.submodules `Other]
"""


@pytest.mark.parametrize(
    "lakefile", [{"lakefile.toml": OPTIONS_TOML}, {"lakefile.lean": OPTIONS_LEAN}], ids=min
)
async def test_a_file_gets_the_options_of_its_library(bench, lakefile):
    files = dict.fromkeys(["src/Lib/A.lean", "Other/X.lean", "Other.lean", "Loose.lean"], "")
    await bench.open(lakefile | files | {"lake-manifest.json": '{"version": "1.1.0"}'})
    package = {"autoImplicit": False, "pp.unicode.fun": True, "maxSynthPendingDepth": 3}
    for path, name, options in [
        ("src/Lib/A.lean", "Lib.A", package | {"maxRecDepth": 99, "warningAsError": True}),
        ("Other/X.lean", "Other.X", package),
        ("Other.lean", "_stdin", package),
        ("Loose.lean", "_stdin", package),
        (None, "_stdin", package),
    ]:
        setup = await bench.setup(path=path)
        assert (setup.module_name, setup.options) == (name, options)


async def test_lake_is_asked_once_for_a_library_and_header(bench, lake_calls):
    await bench.open(CHAIN | {"Lib/C.lean": ""})
    first = await bench.setup("Lib.B", path="Lib/C.lean")
    assert (await bench.setup("Lib.B")).stamp == first.stamp
    lake_calls.clear()
    bench.write({"Lib/my file.lean": "", "Lib/C.lean": "def changed := 1"})
    second = await bench.setup("Lib.B", "Std.Data.HashMap", path="Lib/my file.lean")
    assert (second.module_name, second.stamp) == ("Lib.«my file»", first.stamp)
    assert not lake_calls


async def test_an_answer_stands_while_lake_is_asked_again(bench, lake_calls):
    project, header = await bench.open(CHAIN), Header(False, (Import("Lib.A"),))
    setup = await project.setup(header, None, print)
    lake_calls.clear()
    async with anyio.create_task_group() as group:
        group.start_soon(project.refresh_setup, header, None, print)
        while not lake_calls:
            await anyio.sleep(0.001)
        assert project.known_setup(header, None) == setup


async def test_the_scratch_project_needs_no_lake_until_it_imports_itself(
    bench, lake_calls, monkeypatch
):
    monkeypatch.chdir(bench.folder)
    project = bench.project = await Project.open(bench.settings(project=None), print)
    assert project.scratch
    assert project.root.is_relative_to(bench.folder / "data")
    await bench.setup("Lean", path="Problem.lean")
    assert not lake_calls
    bench.write({"Scratch/A.lean": LIGHT + "def a := 41"}, project.root)
    await bench.setup("Scratch.A")
    assert (project.own_lib_dirs[0] / "Scratch/A.olean").exists()


async def test_a_change_to_an_indirect_import_is_built_at_once(bench):
    await bench.open(CHAIN)
    first = await bench.setup("Lib.B")
    source = bench.root / "Lib/A.lean"
    before = source.stat()
    source.write_text(LIGHT + "def a := 2\n")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    second = await bench.setup("Lib.B")
    assert second.stamp != first.stamp
    assert await bench.value_of("Lib.B", "b") == "2"
    source.touch()
    assert (await bench.setup("Lib.B")).stamp == second.stamp


async def test_a_private_import_of_a_module_is_watched(bench):
    header = "module\n" + LIGHT
    await bench.open({"Lib/A.lean": header, "Lib/B.lean": header + "import Lib.A\n"})
    await bench.setup("Lib.B", module=True)
    bench.write({"Lib/A.lean": header + "example : False := True.intro\n"})
    with pytest.raises(ImportsFailed, match=r"Lib/A\.lean:4:"):
        await bench.setup("Lib.B", module=True)


async def test_a_source_saved_during_its_build_is_built_again(bench):
    started = '#eval IO.FS.writeFile ".lake/build/started" "" *> IO.sleep 300\n'
    await bench.open({"Lib/A.lean": WITH_IO + started + "def a := 1"})
    async with anyio.create_task_group() as group:
        group.start_soon(bench.setup, "Lib.A")
        while not (bench.root / ".lake/build/started").exists():
            await anyio.sleep(0.01)
        bench.write({"Lib/A.lean": LIGHT + "def a := 2"})
    await bench.setup("Lib.A")
    assert await bench.value_of("Lib.A", "a") == "2"


async def test_deleted_outputs_are_built_again_and_a_deleted_source_is_an_error(bench):
    project = await bench.open(CHAIN)
    await bench.setup("Lib.A")
    shutil.rmtree(bench.root / ".lake")
    await bench.setup("Lib.A")
    assert (project.own_lib_dirs[0] / "Lib/A.olean").exists()
    (bench.root / "Lib/A.lean").unlink()
    with pytest.raises(ImportsFailed, match=r"Lib[./]A"):
        await bench.setup("Lib.A")


async def test_an_error_in_an_import_is_reported_at_its_place(bench):
    await bench.open(CHAIN | {"Lib/A.lean": LIGHT + '/- 𝓤 -/ def a : Nat := "x"\n'})
    with pytest.raises(ImportsFailed) as failed:
        await bench.setup("Lib.B")
    [error] = failed.value.errors
    assert (error.path, error.line, error.column) == ("Lib/A.lean", 3, 24)
    assert error.message.endswith("Nat")
    bench.write(CHAIN)
    await bench.setup("Lib.B")


async def test_modules_that_cannot_be_imported_are_named(bench):
    imports = {"Lib/A.lean": LIGHT + "import Lib.A", "Lib/B.lean": LIGHT + "import Lib.C"}
    await bench.open({"Loose.lean": "", **imports})
    for module, message in [
        ("Mathlib.Tactic", "unknown module Mathlib.Tactic"),
        ("«..».«pröject x».Loose", "unknown module"),
        ("x" * 5000, "unknown module"),
        ("Loose", "in no library"),
        ("Lib.A", "Lib.A"),
        ("Lib.B", "Lib.C"),
    ]:
        with pytest.raises(ImportsFailed, match=message):
            await bench.setup(module)


async def test_a_changed_configuration_is_seen_at_once(bench):
    await bench.open()
    assert (await bench.setup()).options == {}
    bench.write({"lakefile.toml": "name = "})
    with pytest.raises(LeanMcpError, match=r"lakefile\.toml:1"):
        await bench.setup()
    bench.write({"lakefile.toml": 'name = "p"\nleanOptions.autoImplicit = false'})
    assert (await bench.setup()).options == {"autoImplicit": False}
    bench.write({"lean-toolchain": "leanprover/lean4:v4.0.0"})
    with pytest.raises(LeanMcpError, match="lean-toolchain now names"):
        await bench.setup()


async def test_an_endless_build_is_stopped(bench, gone):
    endless = """#eval do IO.FS.writeFile ".lake/build/pid" (toString (← IO.Process.getPID))
#eval IO.sleep 1000000"""
    project = await bench.open(CHAIN | {"Lib/Slow.lean": WITH_IO + endless})
    patient = project.settings
    project.settings = bench.settings(build_timeout=1)
    with pytest.raises(LeanMcpError, match="build_timeout"):
        await bench.setup("Lib.Slow")
    pid = bench.root / ".lake/build/pid"
    assert not pid.exists() or gone(int(pid.read_text()))
    project.settings = patient
    await bench.setup("Lib.A")


async def test_calls_at_the_same_time_share_one_build(bench, lake_calls):
    await bench.open(CHAIN)
    lake_calls.clear()
    async with anyio.create_task_group() as group:
        for _ in range(3):
            group.start_soon(bench.setup, "Lib.A")
    assert len(lake_calls) == 1


async def test_precompiled_imports_come_with_their_libraries(bench):
    lakefile = 'name = "p"\nbuildDir = "out"\n[[lean_lib]]\nname = "Lib"\nprecompileModules = true'
    await bench.open({"lakefile.toml": lakefile, "Lib.lean": LIGHT + "def a := 1"})
    [plugin] = (await bench.setup("Lib")).plugins
    file = bench.root / (plugin if isinstance(plugin, str) else plugin["path"])
    assert file.is_relative_to(bench.root / "out") and file.exists()


async def test_a_lake_folder_that_links_elsewhere_works(bench):
    (bench.folder / "elsewhere").mkdir()
    (bench.root / ".lake").symlink_to(bench.folder / "elsewhere")
    await bench.open(CHAIN)
    await bench.setup("Lib.A")
    assert await bench.value_of("Lib.A", "a") == "1"


def test_options_for_editors_are_left_out_where_lake_reports_them_for_a_module(tmp_path):
    toml = OPTIONS_TOML.replace('srcDir = "src"', "moreServerOptions = {maxRecDepth = 5, x = 1}")
    built = {"autoImplicit": False, "pp.unicode.fun": True, "maxRecDepth": 99}
    since_4_35 = built | {"autoImplicit": True, "maxHeartbeats": 7, "maxRecDepth": 5, "x": 1}
    options = Lakefile(tmp_path, toml).build_options(since_4_35, 0)
    assert options == built | {"maxSynthPendingDepth": 3, "warningAsError": True}
