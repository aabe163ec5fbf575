"""Runs the real Claude Code and Codex where they can reach nothing but the scripted model.

Each run has an empty environment, a fresh home, a dummy key and a network of only loopback. Get
the clients with `npm install --prefix tests/clients`, or name a folder that holds their
`node_modules` in LEAN_MCP_TEST_CLIENTS.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lean_mcp.settings import Settings
from tests import netns
from tests.agent import make_project
from tests.clients import model
from tests.needs import need

REPOSITORY = Path(__file__).parents[2]
CLIENTS = Path(os.environ.get("LEAN_MCP_TEST_CLIENTS", Path(__file__).parent), "node_modules/.bin")

_URL = f"http://127.0.0.1:{model.PORT}"
CODEX_CONFIG = f"""\
model_provider = "scripted"

[model_providers.scripted]
name = "scripted"
base_url = "{_URL}/v1"
wire_api = "responses"
requires_openai_auth = true
request_max_retries = 0
stream_max_retries = 0

# With no network, Codex waits for these before it exits.
[analytics]
enabled = false

[features]
plugins = false
"""
OMEGA = "prelude\nimport Init.Omega\n"
"""A header that loads in a third of the time of the default one."""


def need_clients():
    installed = all((CLIENTS / name).exists() for name in ("claude", "codex"))
    need(installed, "the clients from `npm install --prefix tests/clients`")
    need(netns.available(), "a network namespace")


def call(tool, **arguments):
    return {"tool": tool, "input": arguments}


def rule(when, *steps, **more):
    return {"when": when, "steps": steps, **more}


class Rig:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "home"
        self.project = make_project(folder / "project")
        for name in (".claude", ".codex", "bin"):
            (self.home / name).mkdir(parents=True)
        (self.home / ".codex/config.toml").write_text(CODEX_CONFIG)
        # The command as pip would install it, with the machine's Lean and built worker.
        self.program = self.home / "bin/lean-mcp"
        settings = {"CACHE_DIR": os.environ.get("LEAN_MCP_CACHE_DIR", Settings().cache_dir)}
        settings |= {"SOCKET_DIR": os.environ["LEAN_MCP_SOCKET_DIR"], "IDLE_EXIT": 0}
        variables = {f"LEAN_MCP_{name}": str(value) for name, value in settings.items()}
        variables["ELAN_HOME"] = os.environ.get("ELAN_HOME", str(Path.home() / ".elan"))
        self.program.write_text(
            f"#!{sys.executable}\nimport os, sys\nsys.path.insert(0, {str(REPOSITORY)!r})\n"
            f"os.environ.update({variables!r})\n"
            "from lean_mcp.cli.main import main\nsys.exit(main())\n"
        )
        self.program.chmod(0o755)
        tools = [Path(found).parent for name in ("node", "lean") if (found := shutil.which(name))]
        self.env = {
            "HOME": self.home,
            "PATH": ":".join(map(str, [self.home / "bin", CLIENTS, *tools, "/usr/bin", "/bin"])),
            "CLAUDE_CONFIG_DIR": self.home / ".claude",
            "CODEX_HOME": self.home / ".codex",
            "ANTHROPIC_BASE_URL": _URL,
            "ANTHROPIC_API_KEY": "dummy",
            "CODEX_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            # On a busy machine it would else ask the model before the server has started.
            "MCP_CONNECT_TIMEOUT_MS": "120000",
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "120000",
        }
        self._log = folder / "requests.jsonl"

    def run(self, *command, script=(), code=0):
        """Its output and errors. The model answers by `script`."""
        (self.folder / "script.json").write_text(json.dumps(script))
        served = [sys.executable, model.__file__, self.folder / "script.json", self._log, *command]
        done = subprocess.run(
            netns.isolated(served),
            env=self.env,
            cwd=self.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=550,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    def requests(self, *words):
        """What the model was sent, with these words in the prompt."""
        lines = self._log.read_text().splitlines() if self._log.exists() else []
        return [r for r in map(json.loads, lines) if all(word in r["prompt"] for word in words)]


@pytest.fixture(scope="session")
async def built(lean):
    """Lean, the worker and the judge cannot be fetched from inside the namespace."""
    statement = "theorem built : True := sorry"
    await lean("lean_submit", statement=statement, code=statement.replace("sorry", "trivial"))


@pytest.fixture
def rig(anyio_backend, built, tmp_path):
    return Rig(tmp_path)
