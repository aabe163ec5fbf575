"""`lean_lookup` with show=context, on one project as it goes from unbuilt to built to edited."""

import anyio
import pytest

from lean_mcp.project.project import Project
from lean_mcp.settings import Settings
from tests.agent import SMALL, make_project

pytestmark = pytest.mark.anyio

IMPL = f"""{SMALL}/-- Not shown. -/
def Num.step (n : Nat) := n + 1
@[reducible]
def twice (n : Nat) := go n
where go (n : Nat) := Num.step (Num.step n)
def unrelated (n : Nat) := n
structure Bundle where
  double : Nat → Nat
  other : Nat → Nat
structure Impl where bundle : Bundle
def canonical : Impl where
  bundle := {{ double := twice, other := unrelated }} -- {"long " * 40}
def specDouble (i : Impl) := i.bundle.double 0 = 2
def specOther (i : Impl) := i.bundle.other 0 = 0
theorem step_eq (n) : Num.step n = n + 1 := Eq.refl _
private theorem hidden : Num.step 0 = 1 := rfl
theorem gap : twice 1 = 3 := sorry
theorem on_gap : 3 = twice 1 := gap.symm
theorem unrelated_eq : unrelated 0 = 0 := rfl
"""
PROOF = """prelude
import Lib.Impl
theorem other : specOther canonical := rfl
private theorem before : twice 2 = 4 := rfl
theorem goal : specDouble canonical := by
  sorry
theorem after : twice 3 = 5 := rfl
"""


def lemmas(reply):
    """Each lemma's name, with its marks."""
    rows = reply.partition("\nlemmas:\n")[2].partition("\nnot searched")[0].split("\n")
    return {row.split()[0]: row.partition(" [")[2].rstrip("]") for row in rows}


@pytest.fixture(scope="module")
async def agent(embed, tmp_path_factory):
    root = make_project(tmp_path_factory.mktemp("context") / "p")
    async with embed(root) as agent:
        agent.write(IMPL.replace("\n", "\r\n").encode(), "Lib/Impl.lean")
        agent.write(PROOF, "Lib/Proof.lean")
        agent.write("prelude\nimport Lib.Impl\ntheorem aside : twice 4 = 6 := rfl", "Lib/Side.lean")
        agent.write("prelude\nimport Lib.Proof\ntheorem above : twice 0 = 2 := goal", "Lib/Up.lean")
        yield agent


async def test_the_context_follows_the_project(agent):
    async def context(**arguments):
        arguments = arguments or {"name": "goal"}
        return await agent("lean_lookup", path="Lib/Proof.lean", show="context", **arguments)

    assert (await context(name="twice 1")).startswith("NONE")
    unbuilt = await context()
    assert unbuilt.split("\n")[1:3] == ["goal : specDouble canonical", "  Lib/Proof.lean:5"]
    assert "canonical, without 1 unused field\n  bundle.double := twice\n" in unbuilt
    assert "-- Lib/Impl.lean:5\n@[reducible]\ndef twice (n : Nat) := go n\nwhere go" in unbuilt
    assert unbuilt.index("def specDouble") < unbuilt.index("def twice") < unbuilt.index("def Num.")
    assert "unrelated" not in unbuilt and "Not shown" not in unbuilt and "\r" not in unbuilt
    usable = {"before": "", "step_eq": "", "aside": "import Lib.Side"}
    assert lemmas(unbuilt) == usable | dict.fromkeys(["gap", "on_gap"], "rests on sorry")

    toolchain = (await Project.open(Settings(project=agent.root), print)).toolchain
    build = [toolchain.lake, "build", "+Lib.Up", "+Lib.Side"]
    await anyio.run_process(build, cwd=agent.root, env=toolchain.env())
    assert await context() == await context(line=6) == unbuilt
    assert "Lib/Side.lean" in await agent("lean_lookup", name="aside")
    assert await context() == unbuilt
    of_definition = lemmas(await context(name="twice"))
    assert (of_definition["after"], of_definition["gap"]) == (
        "comes later",
        "rests on sorry, comes later",
    )
    for nothing in ({"line": 2}, {"name": "twice 1"}):
        assert (await context(**nothing)).startswith("NONE")
    assert await context(line=6, column=3) == unbuilt

    (agent.root / "Lib/Impl.lean").unlink()
    assert (await context(line=6)).startswith("FAIL")

    proved = IMPL.replace("sorry", "Eq.refl _").replace("step_eq (n) :", "step_is (n) :")
    agent.write(proved.replace("/-- Not", "\n\n/-- Not"), "Lib/Impl.lean")
    edited = await context()
    assert "-- Lib/Impl.lean:7\n@[reducible]" in edited
    assert lemmas(edited).items() >= {"on_gap": "", "step_is": ""}.items()
    assert "step_eq" not in edited

    agent.write(proved.replace("Num.step (Num.step n)", "n + 2"), "Lib/Impl.lean")
    changed = await context()
    assert ":= n + 2" in changed and "step" not in changed


async def test_a_broken_statement_is_refused_and_is_no_lemma(agent):
    text = SMALL + "set_option autoImplicit false\ndef f := 0\n"
    text += "theorem lost : nothing f := sorry\ntheorem partly : f = nothing := sorry\n"
    text += "".join(f"theorem aside{n} : {n} = {n} := rfl\n" for n in range(8))
    path = agent.write(text + "theorem goal : f = 0 := sorry")
    line = SMALL.count("\n") + 3
    for place in ({"name": "lost"}, {"name": "partly"}, {"line": line}):
        refusal = await agent.error("lean_lookup", path=path, show="context", **place)
        assert "has an error" in refusal
    reply = await agent("lean_lookup", path=path, name="goal", show="context")
    assert set(lemmas(reply)) == {f"aside{n}" for n in range(3, 8)}


async def test_a_long_context_says_what_it_left_out(agent):
    filler = "x" * 300
    text = SMALL + "def f0 := 0\n"
    text += "".join(f"def f{n + 1} := /- {filler} -/ f{n}\n" for n in range(25))
    text += "".join(f"theorem l{n} (_{filler} : Nat) : f25 = f25 := rfl\n" for n in range(20))
    path = agent.write(text + "theorem goal : f25 = 0 := sorry")
    reply = await agent("lean_lookup", path=path, name="goal", show="context")
    assert "def f25 " in reply and "\nl19 " in reply
    assert "f1" in reply.partition("\ndefinitions left out: ")[2].split("\n")[0].split(", ")
    assert "l0" in reply.partition("\nlemmas left out: ")[2].split("\n")[0].split(", ")
    refusal = await agent.error("lean_lookup", path=path, name="Nat.add_comm", show="context")
    assert "is a library's" in refusal
