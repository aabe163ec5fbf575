"""Prove and submit a theorem through a real MCP client, installing Lean first if need be.

The server is a separate process in a temporary project, and prints its set-up on stderr. A reply
with another status than the expected one ends the demo with exit code 1.
"""

import argparse
import json
import os
import sys
import tempfile
import textwrap
import time
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp.types import TextContent

import lean_mcp
from lean_mcp.errors import LeanMcpError
from lean_mcp.server.reply import STATUS_KEY, ReplyStatus
from lean_mcp.settings import Settings

PROBLEM = "mirror"
WORKING_FILE = f"Problems/{PROBLEM}.lean"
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

    async def call(self, expected: ReplyStatus, tool: str, **arguments: object) -> None:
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
        if (result.meta or {}).get(STATUS_KEY) != expected:
            raise LeanMcpError(f"The demo failed: {tool} should have answered {expected}.")


def _step(title: str) -> None:
    print(f"\n== {title}")


async def prove(agent: DemoAgent, project: Path) -> None:
    path = WORKING_FILE

    def first_sorry() -> int:
        return (project / path).read_text("utf-8").partition("sorry")[0].count("\n") + 1

    _step("Lock the statement. The first call also sets up Lean, which can take a few minutes.")
    await agent.call("OPEN", "lean_problem", name=PROBLEM, statement=STATEMENT)

    _step("Read the goal.")
    await agent.call("GOALS", "lean_goals", path=path, line=first_sorry())

    _step("Search the library.")
    await agent.call("FOUND", "lean_search", query="list reverse append", kind="name", limit=3)

    _step("Sketch an induction.")
    await agent.call("SORRY", "lean_edit", path=path, declaration=THEOREM, proof=SKETCH)

    simp = "simp [Tree.mirror, Tree.toList, List.reverse_append, *]"
    cases: list[tuple[str, str, ReplyStatus]] = [
        ("first", "rfl", "SORRY"),
        ("second", simp, "PASS"),
    ]
    for case, tactic, status in cases:
        _step(f"Try tactics on the {case} case, and write down the one that works.")
        line = first_sorry()
        await agent.call("SOLVED", "lean_try", path=path, line=line, tactics=["omega", "rfl", simp])
        await agent.call(status, "lean_edit", path=path, old="sorry", new=tactic, line=line)

    _step("Cheat: keep the theorem, but change a definition that it is about.")
    await agent.call("REJECTED", "lean_submit", problem=PROBLEM, code=CHEAT)

    _step("Submit the real proof.")
    await agent.call("ACCEPTED", "lean_submit", problem=PROBLEM)


def _variable(value: object) -> str:
    if isinstance(value, list):
        return ",".join(value)
    return value if isinstance(value, str) else json.dumps(value)


def _server(settings: Settings, project: Path) -> StdioServerParameters:
    """The user's settings, but with a project and a problem store that are thrown away."""
    unused = {"token", "tokens", "answers"}
    values = settings.model_dump(mode="json", exclude_none=True, exclude=unused) | {
        "project": str(project),
        "data_dir": str(project.with_name("data")),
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
        (project := Path(folder, "project")).mkdir()
        async with Client(_server(settings, project)) as client:
            try:
                await prove(DemoAgent(client), project)
            except LeanMcpError as error:
                print(error, file=sys.stderr)
                return 1
    return 0
