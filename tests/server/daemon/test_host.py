"""One background process for a project: its start, its sharing, its replacement and its end."""

import json
import os
import shutil
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import anyio
import psutil
import pytest
from anyio.to_thread import run_sync

import lean_mcp
from lean_mcp.api import lazy_workspace
from lean_mcp.server.daemon import address, attach
from lean_mcp.server.daemon.attach import dismiss
from lean_mcp.server.daemon.messages import Retire, Stop
from lean_mcp.settings import Settings
from lean_mcp.system import process_folders
from lean_mcp.system.sandbox import choose_sandbox
from tests.agent import VERSION, Agent, make_project, states
from tests.cli.in_process import run
from tests.processes import gated, server, servers, sockets_of, together, until, workers
from tests.server.embedded import Embedded, plain_folder
from tools.soak.site import COMMAND, Site, family, survivors

pytestmark = pytest.mark.anyio


@pytest.fixture
def site(tmp_path):
    return Site(plain_folder(tmp_path / "p"))


async def test_the_life_of_a_background_process(site, tmp_path, monkeypatch):
    site = site.changed(idle_exit=600)
    # Racing commands start one process.
    (site.root / "A.lean").write_text("def a := 1")
    done = await together(*(site.command("check", "A.lean") for _ in range(4)))
    assert [one.stdout for one in done] == [b"PASS\n"] * 4
    first, warm = server(site.root), workers(site.root)
    [path] = sockets_of(site.root)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    async with site.stdio() as client:
        [goal] = states(await Agent(client, site.root).compile("example : True := by sorry"))

    # Requests that are piped in are answered, and rubbish is passed over.
    lines = b'\xff\n[]\n{"jsonrpc": "2.0", "id": 1, "method": "ping"}'
    piped = await anyio.run_process(COMMAND, input=lines, env=site.env)
    assert json.loads(piped.stdout) == {"jsonrpc": "2.0", "id": 1, "result": {}}

    async with site.stdio() as client:
        # It stays warm between clients.
        agent = Agent(client, site.root)
        assert (await agent("lean_try", state=goal, tactics=["trivial"])).startswith("SOLVED")
        texts = {"statement": "theorem t : True := sorry", "code": "theorem t : True := trivial"}
        await agent("lean_submit", **texts)
        assert server(site.root)["pid"] == first["pid"] and {*warm} & {*workers(site.root)}
        shown = run(site, "status").stdout
        for part in (f"server {first['pid']}", "0 queued", "idle", " MB", "lean_try: calls 1, p50"):
            assert part in shown
        assert "judges: 1" in shown and " judge, idle" in shown

        # `stop` ends this project's processes alone, and the session goes on.
        processes = family(first["pid"])
        other = Site(plain_folder(tmp_path / "other"))
        assert run(other, "stop").stdout.startswith("Stopped 0 processes")
        stopped = json.loads(run(site, "stop", "--json").stdout)["stopped"]
        assert first["pid"] in stopped
        named = [process for process in psutil.process_iter() if process.pid in stopped]
        assert await survivors(processes + named) == []
        assert "no server is running" in run(site, "status").stdout
        assert not list(path.parent.glob(f"{path.stem}.*"))
        assert await agent.compile("def b := 1") == "PASS"

        # It also ends a process that hangs.
        frozen = psutil.Process(server(site.root)["pid"])
        frozen.suspend()
        with monkeypatch.context() as patch:
            patch.setattr(attach, "_ANSWER_SECONDS", 0.05)
            run(site, "stop")
        assert await survivors([frozen]) == []
        await anyio.sleep(0.1)
        assert (await client.list_tools()).tools
        await until(lambda: workers(site.root))  # No call has asked for one.

    # Other settings replace an unused process, and an idle one exits.
    await until(lambda: not server(site.root)["clients"])
    old = family(server(site.root)["pid"])
    assert run(site.changed(timeout=7, idle_exit=0.2), "check", "A.lean").stdout == "PASS\n"
    assert await survivors(old) == []
    await until(lambda: not servers(site.root))
    await until(lambda: not any(process_folders.running(Settings().cache_dir, site.root)))


async def test_two_agents_editing_one_file_lose_no_edit_even_without_sharing(site):
    lines = [f"def {name}{n} := 0\n" for name in "abc" for n in range(8)]
    (site.root / "A.lean").write_text("".join(lines))

    async def edit(agent, name):
        for n in range(8):
            how = {"old": f"def {name}{n} := 0", "new": f"def {name}{n} := 1"}
            how = how if n % 2 else {"declaration": f"{name}{n}", "proof": "1"}
            assert (await agent("lean_edit", path="A.lean", **how)).startswith("PASS")

    async with (
        site.changed(share=False).stdio() as client,
        Embedded.open(site.root) as host,
        host.agent() as one,
        host.agent() as two,
    ):
        await together(*map(edit, (one, two, Agent(client, site.root)), "abc"))
    assert (site.root / "A.lean").read_text() == "".join(lines).replace(":= 0", ":= 1")


async def test_a_changed_import_is_rebuilt_and_loaded_with_no_call(tmp_path, monkeypatch):
    monkeypatch.setattr(lazy_workspace, "_QUIET_SECONDS", 0.1)
    root, module = make_project(tmp_path.resolve() / "p"), "prelude\nimport Init.Prelude\ndef a := "
    (root / "Lib/A.lean").write_text(f"{module}1")
    (root / (user := "Lib/User.lean")).write_text("import Lib.A\n#eval a + 100")
    async with Embedded.open(root) as host, host.agent() as agent:
        host.workspace.tasks.start(host.workspace.stay_warm)
        await until(lambda: host.workers("idle"))
        assert "101" in await agent("lean_compile", path=user)
        before = set(host.workers())
        agent.write(f"{module}2", "Lib/A.lean")
        # One has looked at the change, and the other has the new import.
        await until(lambda: len(set(host.workers("idle")) - before) == 2)
        warmed = set(host.workers())
        assert "102" in await agent("lean_compile", path=user)
        assert set(host.workers()) <= warmed

        # Another spelling of the same release, so that nothing has to be installed.
        agent.write(f"v{VERSION}\n", "lean-toolchain")
        assert await survivors(warmed, 120) == []
        assert "102" in await agent("lean_compile", path=user)
        agent.write("one two\n", "lean-toolchain")
        assert "should hold one name" in await agent.error("lean_compile", path=user)


async def test_a_slow_build_for_one_agent_does_not_hold_up_another(tmp_path):
    root = make_project(tmp_path.resolve() / "p")
    async with Embedded.open(root) as host, host.agent() as slow, host.agent() as quick:
        assert (await quick("lean_run", code="def a := 1")).startswith("PASS")
        slow.write(gated(root), "Lib/Slow.lean")

        async def meanwhile():
            await until(lambda: "Slow.lean" in command_lines(os.getpid()))
            reply = await quick.compile("def b := 1")
            quick.write("", "gate")
            return reply

        replies = await together(slow("lean_run", code="import Lib.Slow"), meanwhile())
        assert [reply.split()[0] for reply in replies] == ["PASS", "PASS"]


def command_lines(pid):
    with suppress(psutil.Error):
        return " ".join(part for process in family(pid) for part in process.cmdline())
    return ""


def test_commands_start_without_the_mcp_sdk():
    script = "import sys, lean_mcp.server.daemon.host; assert 'mcp' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


async def test_lean_cannot_see_the_socket(lean, sockets):
    if choose_sandbox("auto") is None:
        pytest.skip("no sandbox works here")
    reply = await lean("lean_run", code=f'#eval (·.size) <$> System.FilePath.readDir "{sockets}"')
    assert reply.startswith("FAIL")


def test_a_socket_folder_that_others_can_open_is_refused(site, tmp_path):
    tmp_path.chmod(0o755)
    done = run(site.changed(socket_dir=tmp_path), "check", "A.lean")
    assert done.returncode == 2 and "only you can open" in done.stderr


@pytest.mark.parametrize(("message", "line"), [(Retire(), b"retire"), (Stop(), b"stop")])
async def test_a_process_of_the_first_release_can_be_sent_away(sockets, message, line):
    def first_release():
        connection, _ = listener.accept()
        with connection, connection.makefile("rb") as lines:
            connection.sendall(b'{"pid":1}\n')
            request = lines.readline()
            connection.sendall(b'{"leaves":true}\n')
        return request

    path = sockets / "older"
    with address.listen(path) as listener:
        results = await together(run_sync(first_release), run_sync(dismiss, path, message))
    assert results == [b'{"want":"%s"}\n' % line, True]


def test_what_decides_which_process_serves(sockets, tmp_path, monkeypatch):
    def name(root=tmp_path, **settings):
        return address.shared(Settings(socket_dir=sockets, **settings), root)

    usual = name()
    assert name(idle_exit=5, project=tmp_path) == usual
    assert usual not in (name(sandbox="off"), name(policy="strict"), name(tmp_path / "other"))

    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert name() == usual
    (tmp_path / "lean").touch(0o755)
    assert name() != usual

    copy = shutil.copytree(Path(lean_mcp.__file__).parent / "server", tmp_path / "lean_mcp/server")
    monkeypatch.setattr(address, "__file__", str(copy / "daemon/address.py"))
    installed = name()
    (copy / "app.py").write_text("# Upgraded.")
    assert name() != installed
