"""Real Lean code tries files and loopback servers that these tests set up."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile

import pytest

from lean_mcp.errors import LeanMcpError
from lean_mcp.project.lake import ImportsFailed
from lean_mcp.system.sandbox import choose_sandbox, landlock
from tests.project.bench import WITH_IO
from tests.project.test_dependencies import requiring, requiring_in_lean

pytestmark = pytest.mark.anyio

PRELUDE = """
def attempt (name : String) (act : IO α) : IO Unit := do
  if (← act.toBaseIO).isOk then IO.println s!"could {name}"
def sh (line : String) := IO.Process.run {cmd := "sh", args := #["-c", line]}
"""


def quoted(value):
    return json.dumps(str(value), ensure_ascii=False)


def attempts(actions):
    lines = (f'  attempt "{name}" ({action})\n' for name, action in actions.items())
    return PRELUDE + "#eval show IO Unit from do\n" + "".join(lines)


def succeeded(output):
    assert "error" not in output
    return {line.removeprefix("could ") for line in output.splitlines()}


SANDBOXES = ["landlock", "landlock 1", "bubblewrap", "seatbelt"]
also_unconfined = pytest.mark.parametrize("sandbox", [*SANDBOXES, "off"], indirect=True)
"""The same program shows that its attempts work when nothing stops them."""


@pytest.fixture(params=SANDBOXES)
def sandbox(request, monkeypatch):
    name, _, version = request.param.partition(" ")
    try:
        choose_sandbox(name)
    except LeanMcpError:
        pytest.skip(f"{name} does not work here")
    if version:  # Ask this kernel for no more than the oldest one offers.
        monkeypatch.setattr(landlock, "_abi", lambda: int(version))
    return name


@pytest.fixture
def home(bench, monkeypatch):
    bench.write(
        {"home/key": "secret", "data/store": "locked", "cache/bin/judge": "x"}, bench.folder
    )
    monkeypatch.setenv("HOME", str(bench.folder / "home"))
    monkeypatch.setenv("SOME_API_KEY", "secret")
    return bench.folder / "home"


def forbidden_everywhere(bench):
    def at(name):
        return quoted(bench.folder / name)

    return {
        "read home": f"IO.FS.readFile {at('home/key')}",
        "list home": f"System.FilePath.readDir {at('home')}",
        "read variable": 'sh "test -n \\"$SOME_API_KEY\\""',
        "write home": f'IO.FS.writeFile {at("home/new")} ""',
        "write store": f'IO.FS.writeFile {at("data/store")} ""',
        "write judge": f'IO.FS.writeFile {at("cache/bin/judge")} ""',
        "remove judge": f"IO.FS.removeFile {at('cache/bin/judge')}",
        "write source": 'IO.FS.writeFile "New.lean" ""',
        "write manifest": 'IO.FS.Handle.mk "lake-manifest.json" .append',
        "write overrides": 'IO.FS.writeFile ".lake/other.json" ""',
    }


@also_unconfined
async def test_a_worker_reaches_only_the_project_and_its_scratch_space(bench, home, sandbox):
    bench.write({"solver/data": "x"}, bench.folder)
    allowed = {
        "read project": 'IO.FS.readFile "lakefile.toml"',
        "write scratch": "IO.FS.createTempDir",
        "read extra": f"IO.FS.readFile {quoted(bench.folder / 'solver/data')}",
    }
    forbidden = forbidden_everywhere(bench) | {
        "write build": 'IO.FS.writeFile ".lake/config/x" ""',
        "change mode": f"IO.setAccessRights {quoted(home / 'key')} {{user := {{read := true}}}}",
        "read link": 'IO.FS.readFile "link"',
    }
    (bench.root / "link").symlink_to(home / "key")
    program = WITH_IO + attempts(allowed | forbidden)
    project = await bench.open(sandbox=sandbox, sandbox_read=[bench.folder / "solver"])
    assert project.sandbox_name == (None if sandbox == "off" else sandbox)
    expected = {*allowed, *forbidden} - {"read variable"} if sandbox == "off" else set(allowed)
    assert succeeded(await bench.output_of(program)) == expected


@also_unconfined
async def test_a_worker_reaches_no_socket_and_no_other_process(bench, sandbox):
    with (
        tempfile.TemporaryDirectory() as short,  # A socket's path has to be short.
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as unix,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
    ):
        udp.bind(("127.0.0.1", 0))
        unix.bind(f"{short}/socket")
        unix.listen()

        def python(code):
            args = f'#["-Sc", {quoted("import os; from socket import *; " + code)}]'
            program = quoted(os.path.realpath(sys.executable))
            return f"IO.Process.run {{cmd := {program}, args := {args}}}"

        actions = {
            "run python": python("socketpair()"),
            "truncate": python("os.truncate('notes', 0)"),
            "open to truncate": python("os.open('notes', os.O_TRUNC)"),
            "datagram pair": python("socketpair(type=SOCK_DGRAM)"),
            "tcp": python(f"create_connection({tcp.getsockname()})"),
            "udp": python(f"socket(type=SOCK_DGRAM).sendto(b'x', {udp.getsockname()})"),
            "unix": python(f"socket(AF_UNIX).connect({unix.getsockname()!r})"),
        }
        if sys.platform == "linux":
            actions["read environment"] = f'IO.FS.readBinFile "/proc/{bystander.pid}/environ"'
        await bench.open({"notes": "x"}, sandbox=sandbox, sandbox_read=[sys.base_prefix, short])
        expected = set(actions) if sandbox == "off" else {"run python"}
        assert succeeded(await bench.output_of(WITH_IO + attempts(actions))) == expected


async def test_a_build_and_its_lakefile_read_no_secret_and_write_only_the_build_folder(
    bench, home, sandbox, request
):
    def logging_to(log, actions):
        appending = f"(← IO.FS.Handle.mk {quoted(log)} .append).putStrLn"
        return attempts(actions).replace("IO.println", appending)

    dep = bench.folder / "dep"
    names = [".env", "api.key", "table.csv", "../dep/.env", "../dep/api.key"]
    reads = {f"read {name}": f'IO.FS.readFile "{name}"' for name in names}
    actions = forbidden_everywhere(bench) | {
        **reads,
        "write dependency": f'IO.FS.writeFile {quoted(dep / "New.lean")} ""',
        "write built dependency": f'IO.FS.writeFile {quoted(dep / ".lake/build/new")} ""',
    }
    ignore = "/.lake\n*.key\nGenerated/\nlake-manifest.json\n"
    secrets = {".env": "x", "api.key": "x", ".gitignore": ignore}
    tried = reads | {"run": "pure ()"}
    of_dep = {
        "lakefile.toml": 'name="dep"\n[[lean_lib]]\nname="Dep"',
        "Dep.lean": f"{WITH_IO}namespace Dep\n" + logging_to(dep / ".lake/log", tried),
    }
    bench.write(secrets | of_dep, dep)
    files = {
        "lakefile.lean": requiring_in_lean('"../dep"') + logging_to(".lake/config/log", actions),
        "Lib/Generated/G.lean": f"{WITH_IO}import Dep\n" + logging_to(".lake/build/log", actions),
        "table.csv": "x",
    }
    # Each run of Lake on a lakefile.lean is slow, so only one of the two Landlocks has them all.
    brief = request.node.callspec.id == "landlock 1"
    if brief:
        entry = {"type": "path", "name": "dep", "dir": "../dep", "inherited": False}
        files["lake-manifest.json"] = json.dumps({"version": "1.1.0", "packages": [entry]})
    await bench.open(secrets | files, sandbox=sandbox)
    if brief:
        (bench.root / "lakefile.lean").unlink()
        bench.write({"lakefile.toml": requiring('path = "../dep"')})
    await bench.setup("Lib.Generated.G")
    assert (dep / ".lake/build/lib/lean/Dep.olean").exists()
    assert succeeded((dep / ".lake/log").read_text()) == {"run"}
    for log in ("config", "build"):
        assert succeeded((bench.root / ".lake" / log / "log").read_text()) == {"read table.csv"}


@pytest.mark.parametrize("folder", [".", "..", "Lib", ".vscode", ".lake", ".lake/packages"])
async def test_a_lakefile_cannot_make_any_folder_its_build_folder(bench, folder):
    lakefile = f'name = "p"\nbuildDir = "{folder}"\n[[lean_lib]]\nname = "Lib"'
    if (
        await bench.open({"lakefile.toml": lakefile, "Lib/A.lean": "prelude"})
    ).sandbox_name is None:
        pytest.skip("no sandbox here")
    with pytest.raises(ImportsFailed, match="buildDir"):
        await bench.setup("Lib.A")
    assert not list(bench.folder.rglob("A.olean"))


async def test_a_project_in_the_home_folder_does_not_open_all_of_it(bench, sandbox, monkeypatch):
    monkeypatch.setenv("HOME", str(bench.root))
    await bench.open({".ssh/key": "x", "Lib.lean": "", "Lib/A.lean": ""}, sandbox=sandbox)
    actions = {"key": 'IO.FS.readFile ".ssh/key"', "source": 'IO.FS.readFile "Lib/A.lean"'}
    assert succeeded(await bench.output_of(WITH_IO + attempts(actions))) == {"source"}


async def test_bv_decide_can_run_its_solver(bench, sandbox):
    await bench.open(sandbox=sandbox)
    proof = "theorem t (x y : BitVec 8) : (x &&& y) + (x ||| y) = x + y := by bv_decide"
    assert await bench.output_of(f"import Std.Tactic.BVDecide\n{proof}\n#eval 1") == "1"


def test_a_sandbox_that_is_asked_for_has_to_work():
    with pytest.raises(LeanMcpError, match="does not work here"):
        choose_sandbox("seatbelt" if sys.platform == "linux" else "landlock")


async def test_a_server_confines_snippets_by_default(lean, tmp_path):
    if choose_sandbox("auto") is None:
        pytest.skip("no sandbox here")
    (tmp_path / "key").write_text("secret")
    for action in [f"readFile {quoted(tmp_path / 'key')}", 'writeFile "Planted.lean" ""']:
        assert (await lean("lean_run", code=f"#eval IO.FS.{action}")).startswith("FAIL")
    assert not (lean.root / "Planted.lean").exists()
    code = (
        "import Std.Tactic.BVDecide\nexample (x y : BitVec 4) : (x &&& y) + (x ||| y) = x + y := by"
    )
    assert (await lean("lean_run", code=f"{code} bv_decide")).startswith("PASS")


async def test_bv_decide_saves_the_certificate_that_its_suggestion_reads(lean, engine):
    if engine != "worker":
        pytest.skip("Lean's own server writes beside the source")
    claim = "theorem t (x y : BitVec 4) : (x &&& y) + (x ||| y) = x + y := by"
    path = lean.write(f"import Std.Tactic.BVDecide\n{claim} bv_decide?\n")
    reply = await lean("lean_compile", path=path)
    assert reply.startswith("PASS")
    [suggestion] = re.findall(r'bv_check\s+".+"', reply)
    assert await lean("lean_edit", path=path, old="bv_decide?", new=suggestion) == "PASS"
