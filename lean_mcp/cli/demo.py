"""Prove and submit a theorem through a real MCP client, installing Lean first if need be.

The server is a separate process in a temporary project, and prints its set-up on stderr. Each step
uses the replies before it, and a reply other than the expected one ends the demo with status 1.
"""

import argparse
import json
import os
import re
import sys
import tempfile
import textwrap
import time
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import TextContent

import lean_mcp
from lean_mcp.errors import LeanMcpError
from lean_mcp.settings import Settings

PROBLEM = "mirror"
THEOREM = "Tree.toList_mirror"
STATEMENT = f"""\
inductive Tree (α : Type) where
  | leaf
  | node (left : Tree α) (value : α) (right : Tree α)

def Tree.mirror : Tree α → Tree α
  | leaf => leaf
  | node l v r => node r.mirror v l.mirror

def Tree.toList : Tree α → List α
  | leaf => []
  | node l v r => l.toList ++ v :: r.toList

theorem {THEOREM} (t : Tree α) : t.mirror.toList = t.toList.reverse := by
  sorry
"""
SKETCH = """\
by
  induction t with
  | leaf => sorry
  | node l v r ihl ihr => sorry"""
# Lean compiles this without complaint: the statement reads the same, but `toList` is now empty.
CHEAT = STATEMENT.replace("l.toList ++ v :: r.toList", "[]").replace("sorry", "cases t <;> rfl")
_SET_UP_SECONDS = 3600


class DemoAgent:
    """Makes calls, prints them with their replies, and checks each reply."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def call(self, expected: str, tool: str, **arguments: Any) -> str:
        print(f"> {tool}")
        for name, value in arguments.items():
            if isinstance(value, str) and "\n" in value:
                print(f"    {name}:\n{textwrap.indent(value.rstrip(), ' ' * 6)}")
            else:
                print(f"    {name}: {json.dumps(value, ensure_ascii=False)}")
        sys.stdout.flush()
        started = time.perf_counter()
        result = await self._client.call_tool(tool, arguments, read_timeout_seconds=_SET_UP_SECONDS)
        reply = "\n".join(part.text for part in result.content if isinstance(part, TextContent))
        print(f"< {time.perf_counter() - started:.2f} s\n{reply}", flush=True)
        if result.is_error or reply.split()[:1] != [expected]:
            raise LeanMcpError(f"The demo failed: {tool} should have answered {expected}.")
        return reply


def _step(title: str) -> None:
    print(f"\n== {title}")


def _read(pattern: str, reply: str) -> str:
    found = re.search(pattern, reply, re.MULTILINE)
    if not found:
        raise LeanMcpError(f"The demo failed: the reply has nothing like {pattern!r}.")
    return found[1]


async def prove(agent: DemoAgent) -> None:
    _step("Lock the statement. The first call also sets up Lean, which can take a few minutes.")
    opened = await agent.call("OPEN", "lean_problem", name=PROBLEM, statement=STATEMENT)
    path = _read(r"(\S+\.lean)\b", opened)

    _step("Read the goal.")
    goal = await agent.call("GOALS", "lean_goals", path=path, line=_first_sorry(opened))
    _read(r"⊢ (.*reverse)", goal)

    _step("Search the library.")
    found = await agent.call("FOUND", "lean_search", query="list reverse append", limit=3)
    lemma = _read(r"^(List\.\S+)", found)

    _step("Sketch an induction.")
    state = await agent.call("SORRY", "lean_edit", path=path, declaration=THEOREM, proof=SKETCH)

    tactics = ["omega", "rfl", f"simp [Tree.mirror, Tree.toList, {lemma}, *]"]
    for case, verdict in [("first", "SORRY"), ("second", "PASS")]:
        _step(f"Try tactics on the {case} case, and write down the one that works.")
        line = _first_sorry(state)
        tried = await agent.call("SOLVED", "lean_try", path=path, line=line, tactics=tactics)
        tactic = tactics[int(_read(r"^(\d+) solved", tried)) - 1]
        state = await agent.call(
            verdict, "lean_edit", path=path, old="sorry", new=tactic, line=line
        )

    _step("Cheat: keep the theorem, but change a definition that it is about.")
    await agent.call("REJECTED", "lean_submit", problem=PROBLEM, code=CHEAT)

    _step("Submit the real proof.")
    await agent.call("ACCEPTED", "lean_submit", problem=PROBLEM)


def _first_sorry(reply: str) -> int:
    return int(_read(r"^(\d+):\d+ sorry", reply))


def _variable(value: object) -> str:
    if isinstance(value, list):
        return ",".join(value)
    return value if isinstance(value, str) else json.dumps(value)


def _server(settings: Settings, folder: Path) -> StdioServerParameters:
    """The user's settings, but with a project and a problem store that are thrown away."""
    project = folder / "project"
    project.mkdir()
    unused = {"token", "tokens", "answers"}
    values = settings.model_dump(mode="json", exclude_none=True, exclude=unused) | {
        "project": str(project),
        "data_dir": str(folder / "data"),
        "cache_dir": str(settings.cache_dir.absolute()),
        "share": False,
        "reply_within": _SET_UP_SECONDS,
    }
    env = {f"LEAN_MCP_{name.upper()}": _variable(value) for name, value in values.items()}
    # These are all the settings, so the config file has nothing to add.
    env["LEAN_MCP_CONFIG"] = os.devnull
    # The same code serves, whether it is installed or run from a checkout.
    env["PYTHONPATH"] = str(Path(lean_mcp.__file__).parents[1])
    return StdioServerParameters(
        command=sys.executable, args=["-m", "lean_mcp"], env=os.environ | env, cwd=project
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The demo has no arguments of its own."""


async def run(settings: Settings, args: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="lean-mcp-demo-") as folder:
        async with Client(_server(settings, Path(folder))) as client:
            try:
                await prove(DemoAgent(client))
            except LeanMcpError as error:
                print(error, file=sys.stderr)
                return 1
    return 0
