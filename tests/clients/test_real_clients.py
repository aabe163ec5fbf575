"""Claude Code and Codex, registered by `install`, prove a theorem for a scripted model."""

import json
import shlex
import sys

from lean_mcp.server.app import TOOLS
from tests.clients.rig import OMEGA, REPOSITORY, call, need_clients, rule

need_clients()

STATEMENT = OMEGA + "theorem {} (n : Nat) : n + n = 2 * n := by sorry"
# Three bytes a symbol, in messages that together nearly fill a reply.
LINES = [f"{number} " + "∀⊢" * 144 + "end" for number in range(10)]
LONG = "\n".join(f'#eval IO.println "{line}"' for line in LINES)


def proof(name):
    return [
        call("lean_problem", name=name, statement=STATEMENT.format(name)),
        call("lean_run", code=LONG),
        call("lean_edit", path=f"Problems/{name}.lean", declaration=name, proof="by omega"),
        call("lean_submit", problem=name),
        {"say": "Proved."},
    ]


PROOF = proof("two")
CLAUDE = ["claude", "-p", "Prove it.", "--output-format", "json", "--permission-mode", "dontAsk"]
CODEX = ["codex", "exec", "--json", "--skip-git-repo-check", "--trust", "Prove it."]
# Starts the HTTP server in the client's namespace, then the command.
WITH_SERVER = """\
import subprocess, sys
server = subprocess.Popen(["lean-mcp", "serve", "--http", "--port", "18081"], stdout=-1)
server.stdout.readline()
code = subprocess.run(sys.argv[1:]).returncode
server.terminate()
server.wait()
sys.exit(code)
"""


def assert_proved(rig, *words, name="two"):
    opened, long, edited, submitted = rig.requests(*words)[-1]["results"]
    assert f"OPEN Problems/{name}.lean" in opened
    assert "⊢ n + n = 2 * n" in opened
    assert all(line in long for line in LINES)
    assert len(long.encode()) > 8800
    assert "PASS" in edited
    assert f"ACCEPTED {name}\naxioms: " in submitted


def test_claude_code_in_a_project(rig):
    rig.run("lean-mcp", "install", "claude", "--command", "lean-mcp")
    output = rig.run(*CLAUDE, "--allowedTools", "mcp__lean", script=[rule([], *PROOF)])
    assert json.loads(output)["permission_denials"] == []
    assert {f"mcp__lean__{name}" for name in TOOLS} <= set(rig.requests()[0]["tools"])
    assert_proved(rig)


def test_codex_in_a_project(rig):
    rig.run("lean-mcp", "install", "codex", "--command", "lean-mcp")
    rig.run(*CODEX, script=[rule([], *PROOF)])
    assert all(f"mcp__lean__{name}" in rig.requests()[-1]["body"] for name in TOOLS)
    assert_proved(rig)


def test_a_remote_server_and_its_token(rig):
    rig.env["LEAN_MCP_TOKEN"] = "only-in-the-environment"
    for client in (["claude", "--user"], ["codex"]):
        rig.run("lean-mcp", "install", *client, "--url", "http://127.0.0.1:18081")
    claude = shlex.join([*CLAUDE, "--allowedTools", "mcp__lean"])
    codex = shlex.join([*CODEX[:-1], "Prove another."])
    script = [rule(["Prove another."], *proof("other")), rule([], *PROOF)]
    rig.run(sys.executable, "-c", WITH_SERVER, "sh", "-c", f"{claude} && {codex}", script=script)
    assert_proved(rig, "Prove it.")
    assert_proved(rig, "Prove another.", name="other")


def test_codex_reads_the_users_file(rig):
    rig.run("lean-mcp", "install", "codex", "--user", "--command", "lean-mcp")
    shown = rig.run("codex", "mcp", "get", "lean")
    assert "command: lean-mcp" in shown
    assert "tool_timeout_sec: 120" in shown


def test_the_plugin_is_valid(rig):
    for folder in (REPOSITORY, REPOSITORY / "configs/plugin"):
        rig.run("claude", "plugin", "validate", folder, "--strict")


def test_the_plugin_reports_edits_and_lets_the_agent_stop(rig):
    script = rule(
        [],
        PROOF[0],
        call("Write", file_path=str(rig.project / "Lib/A.lean"), content="example : 1 = 2 := rfl"),
        call("Write", file_path=str(rig.project / "notes.txt"), content="no Lean"),
        {"say": "I give up."},
    )
    plugin = ["--plugin-dir", REPOSITORY / "configs/plugin"]
    rig.run(*CLAUDE, *plugin, "--allowedTools", "mcp__plugin_lean-mcp_lean,Write", script=[script])
    first, _, _, last = rig.requests()
    assert "lean-mcp:prove" in first["body"]
    assert "OPEN Problems/two.lean" in last["results"][0]
    assert "Lean on A.lean: FAIL 1 error" in last["body"]
    assert "Lean on notes.txt" not in last["body"]


def test_the_stop_hook_refuses_until_the_problem_is_proved(rig):
    rig.program = rig.program.rename(rig.home / "not on PATH")
    options = ["--config", f"command={rig.program}", "--config", "keep_going=true"]
    rig.run("claude", "plugin", "marketplace", "add", REPOSITORY)
    rig.run("claude", "plugin", "install", "lean-mcp@lean-mcp", *options)
    script = [rule(["Not proved yet: two"], *PROOF), rule([], PROOF[0], {"say": "I give up."})]
    rig.run(*CLAUDE, "--allowedTools", "mcp__plugin_lean-mcp_lean", script=script)
    assert len(rig.requests()) == len(PROOF) + 1
    assert_proved(rig)
