"""Breaks each optional part of the worker in turn, and shows that only its own feature is lost.

    python -m tools.break_parts [NAME ...]

In a copy of lean-mcp, one library at a time calls a function that Lean does not have. A real server
on that copy is then asked for every feature, and `doctor` is run.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import anyio
from mcp import Client

from lean_mcp.engine.parts import PARTS, SOURCES, Part
from tools.soak.site import Site, call

MISSING_CALL = "def gone := Lean.removedIn5\n"

_FILE = "Lib/Drill.lean"
_TEXT = """\
theorem swap (a b : Nat) : a + b = b + a := by
  sorry
theorem wrong (n : Nat) : n + n = n := by
  sorry
example := Nat.add_com
"""
_STATEMENT = "theorem main (n : Nat) : n - 1 ≤ n ∧ True := by\n  exact ⟨sorry, trivial⟩\n"
_PROOF = _STATEMENT.replace("sorry", "Nat.sub_le n 1")
# No tool gives traces.
_TRACE = """
import anyio
from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.checking import TraceTactics
from lean_mcp.engine.source import Source
from lean_mcp.errors import LeanMcpError
from lean_mcp.settings import Settings

async def main():
    async with Workspace.open(Settings()) as ws:
        source = Source("example : True := by trivial", document="drill")
        try:
            print((await ws.engine.call(TraceTactics(0), source)).tactics)
        except LeanMcpError as error:
            print("ERROR", error)

anyio.run(main)
"""


class BrokenSite(Site):
    """A project in `folder`, served by a copy of lean-mcp whose Lean `sources` may be changed."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            folder / "project",
            engine="worker",
            share=False,
            watch=False,
            search_toolchain="Init",
            index_wait=500,
            fix_seconds=200,
            embedding_model="",
        )
        self._copy = folder / "copy"
        self.sources = self._copy / "lean_mcp" / "worker"
        for package in ("lean_mcp", "safeverify"):
            shutil.copytree(SOURCES.parents[1] / package, self._copy / package)
        (self.root / "Lib").mkdir(parents=True)
        (self.root / "lakefile.toml").write_text('name = "lib"\n[[lean_lib]]\nname = "Lib"\n')

    @property
    def env(self) -> dict[str, str]:
        return {**super().env, "PYTHONPATH": str(self._copy)}


class Drill:
    """Holds what a server says against what it should say when it lacks the parts in `lost`."""

    def __init__(self, site: Site, library: str) -> None:
        self.lost = [p for p in PARTS if library in (target.name for target in p.libraries)]
        self.faults: list[str] = []
        self._site = site
        self._problem = f"without{library}"

    async def run(self) -> list[str]:
        (self._site.root / _FILE).write_text(_TEXT, "utf-8")
        async with self._site.stdio() as client:
            await self._core(client)
            await self._reading(client)
            await self._problems(client)
        command = [sys.executable, "-c", _TRACE]
        traced = await anyio.run_process(command, cwd=self._site.root, env=self._site.env)
        self._answers(traced.stdout.decode(), "⊢ True", "Traces")
        await self._doctor()
        return self.faults

    async def _core(self, client: Client) -> None:
        reply = await call(client, "lean_compile", path=_FILE)
        self._answers(reply, "FAIL")
        self._extra(reply, "in scope: Nat.add_comm", "Search")
        self._extra(reply, '"new": "Nat.add_comm"', "Search", "ProofSteps", "Aside")
        self._answers(await call(client, "lean_goals", path=_FILE, line=2), "⊢ a + b = b + a")
        reply = await call(client, "lean_try", path=_FILE, line=2, tactics=["rfl", "omega"])
        self._answers(reply, "SOLVED 1 of 2")
        if self._among("LibrarySearch"):  # Lean then prepares the search by itself.
            reply = await call(
                client, "lean_try", path=_FILE, line=2, tactics=["exact?"], timeout=99
            )
            self._answers(reply, "Nat.add_comm")
        reply = await call(client, "lean_try", path=_FILE, line=2)
        self._answers(reply, "SOLVED by automation")
        reply = await call(client, "lean_try", path=_FILE, line=4, timeout=3)
        self._extra(reply, "n = 1", "Counterexamples")
        reply = await call(client, "lean_run", path=_FILE, line=3, code="#check swap")
        self._answers(reply, "a + b = b + a")

    async def _reading(self, client: Client) -> None:
        reply = await call(client, "lean_search", kind="name", query="Nat.add_comm")
        self._answers(reply, "n + m = m + n", "Search")
        reply = await call(client, "lean_search", kind="type", query="(?a : Nat) + ?b = ?b + ?a")
        self._answers(reply, "Nat.add_comm", "Search", "Patterns")
        reply = await call(client, "lean_search", kind="goal", path=_FILE, line=2)
        self._answers(reply, "Nat.add_comm", "Search", "GoalSearch")
        reply = await call(client, "lean_lookup", name="Nat.add_comm", path=_FILE)
        self._answers(reply, "n + m = m + n", "Search", "Lookup")
        self._answers(await call(client, "lean_lookup", path=_FILE), "theorem wrong", "Outline")
        reply = await call(client, "lean_compile", path=_FILE, profile=True)
        self._answers(reply, " ms", "Profile")
        (self._site.root / _FILE).write_text("example : True := by omega", "utf-8")
        reply = await call(client, "lean_fix", path=_FILE, mode="isolate")
        self._answers(reply, "`sorry` for `omega`", "ProofSteps")
        (self._site.root / _FILE).write_text("example : True := by skip; trivial", "utf-8")
        reply = await call(client, "lean_fix", path=_FILE, mode="tidy")
        self._answers(reply, " tokens (", "ProofSteps", "Race", "Rehearsal", "Outline")
        (self._site.root / _FILE).write_text(_TEXT, "utf-8")

    async def _problems(self, client: Client) -> None:
        problem = self._problem
        reply = await call(client, "lean_problem", name=problem, statement=_STATEMENT)
        self._answers(reply, "OPEN", "Export")
        if self._among("Export"):
            return
        self._extra(reply, "natural subtraction stops at 0", "StatementChecks")
        self._answers(await call(client, "lean_submit", problem=problem), "REJECTED")
        reply = await call(client, "lean_plan", problem=problem, action="lift")
        self._answers(reply, "main_1", "Plans", "Lift")
        self._answers(await call(client, "lean_submit", problem=problem, code=_PROOF), "ACCEPTED")

    async def _doctor(self) -> None:
        engine = json.loads((await self._site.command("doctor", "--json")).stdout)["engine"]
        named = [part for part in PARTS if f"its part {part.name} " in engine["detail"]]
        if (engine["status"], named) != ("warning", self.lost) or "removedIn5" not in str(engine):
            self.faults.append(f"doctor should name the lost parts and the error: {engine}")

    def _among(self, *names: str) -> list[Part]:
        return [part for part in self.lost if part.name in names]

    def _answers(self, reply: str, expected: str, *needs: str) -> None:
        """The reply is an error that names a lost feature if it `needs` one, and else as usual."""
        if lost := self._among(*needs):
            named = any(f"lacks {part.feature}," in reply for part in lost)
            if not (reply.startswith("ERROR") and named and "`lean-mcp doctor`" in reply):
                self.faults.append(f"expected an error that names {lost[0].feature}: {reply}")
        elif reply.startswith("ERROR") or expected not in reply:
            self.faults.append(f"expected `{expected}`: {reply}")

    def _extra(self, reply: str, extra: str, *needs: str) -> None:
        if (extra in reply) == bool(self._among(*needs)):
            self.faults.append(f"`{extra}` should be there just with {', '.join(needs)}: {reply}")


async def main(names: list[str]) -> int:
    files = {part.name: f"Parts/{part.name}.lean" for part in PARTS}
    files["Exporter"] = "Exporter/Describe.lean"
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        site = BrokenSite(Path(folder).resolve())
        for name in names or files:
            file = site.sources / files[name]
            sound = file.read_text("utf-8")
            file.write_text(sound + MISSING_CALL, "utf-8")
            faults = await (drill := Drill(site, name)).run()
            file.write_text(sound, "utf-8")
            lost = ", ".join(part.name for part in drill.lost)
            print(f"{'FAILED' if faults else 'ok':7}{name}: lost {lost}", *faults, sep="\n  ")
            failed |= bool(faults)
    return failed


if __name__ == "__main__":
    sys.exit(anyio.run(main, sys.argv[1:]))
