"""`lean_fix` with the mode `isolate`, its guard, and `undo`."""

import errno
import json
from pathlib import Path
from textwrap import dedent

import anyio
import pytest

from lean_mcp import AsyncLean
from lean_mcp.api.fixes import fixing
from lean_mcp.api.fixes.rewrites import Rewrite
from lean_mcp.api.undo import UndoableWrite
from lean_mcp.api.workspace import Conflict
from lean_mcp.errors import LeanMcpError
from tests.agent import SMALL, make_project, states

pytestmark = pytest.mark.anyio

HEAD = "theorem t (p q : Prop) (hp : p) (x y : Nat) : p ∧ q :="
BROKEN = "theorem t : 1 = 2 := by\n  rfl\n"
SKELETON = "theorem t : 1 = 2 := by\n  sorry -- rfl\n"

# A line that starts with `<` is only in the attempt, and one with `>` only in the skeleton.
CASES = {
    "have": """
          have h : x = y := by
        <   omega -- why
        <   skip
        >   sorry -- omega -- why
        >   -- skip
          have h3 : x = x := by
            rfl
        <   simp
        >   -- simp
        < have h4 : x < y := by skip
        > have h4 : x < y := by skip; sorry
        < have h5 : q := nope 1
        > have h5 : q := sorry -- nope 1
          exact ⟨hp, h5⟩
        """,
    "statement of a have": """
        < have bad : nope x = 1 := by
        <   simp
        < have h := nope
        < rw [nope] at hp
        > -- have bad : nope x = 1 := by
        > --   simp
        > -- have h := nope
        > -- rw [nope] at hp
          have good : x = x := rfl
          refine ⟨hp, ?_⟩
        > sorry
        """,
    "calc": """
          have h : x ≤ y := calc
        <   x ≤ x + 0 := nope
        >   x ≤ x + 0 := sorry -- nope
            _ = x := rfl
        <   _ ≤ y := by omega
        >   _ ≤ y := by sorry -- omega
          sorry
        """,
    "bullets": """
          constructor
          · exact hp
        < · simp
        < · simp
        > · sorry -- simp
        > -- · simp
        """,
    "case": """
          constructor
        < case rite => exact hp
        > -- case rite => exact hp
          case left => exact hp
        > sorry
        """,
    "alternatives": """
          induction x with
        < | zero => exact hp
        > | zero => sorry -- exact hp
        > | _ => sorry
        """,
    "chain": """
        < constructor <;> assumption
        > constructor <;> (first | assumption | sorry)
        """,
    "one line": """
        < have := nope; exact ⟨by assumption, by simp /- a -/ [hp]⟩
        > skip /- have := nope -/; exact ⟨by assumption, by sorry /- simp / - a - / [hp] -/⟩
        """,
    "end of a block": """
          have a : x = x := rfl
        < have b : nope x = 1 := by simp
        < have c := nope
        > -- have b : nope x = 1 := by simp
        > -- have c := nope
          suffices q from ⟨hp, this⟩
        < match x with
        < | 0 => exact hp
        > match x with
        > | 0 => sorry -- exact hp
        > | _ => sorry
        """,
    "obtain": """
        < obtain ⟨a, b⟩ : p ∧ q := hp
        > obtain ⟨a, b⟩ : p ∧ q := sorry -- hp
          exact ⟨a, b⟩
        """,
    "conv": """
          have : x + y = y + x := by
        <   conv => lhs; rw [nope]
        >   sorry -- conv => lhs; rw [nope]
          sorry
        """,
}


def side(case, other):
    lines = dedent(case).strip("\n").rstrip().split("\n")
    return "".join(f"  {line[2:]}\n" for line in lines if not line.startswith(other))


async def test_each_failing_step_becomes_a_gap_and_the_rest_stays(lean):
    def text(other):
        heads = (HEAD.replace(" t ", f" «{name}» ") for name in CASES)
        return "".join(
            f"{h} by\n{side(c, other)}" for h, c in zip(heads, CASES.values(), strict=True)
        )

    path = lean.write(text(">"))
    reply = await lean("lean_fix", path=path, mode="isolate")
    assert lean.read(path) == text("<")
    assert reply.startswith("SORRY") and "line 3: `sorry` for `omega -- why`: omega could" in reply
    assert "⊢ y = x" in await lean("lean_try", state=states(reply)[0], tactics=["symm"])
    assert "nothing changed" in await lean("lean_fix", path=path, mode="isolate")


async def test_terms_statements_and_definitions(lean):
    left = "def g (n : Nat) : Nat := n + nope\ntheorem d : nope 1 = 2 := by rfl\n"
    left += "set_option warningAsError true in\nexample : 1 + 0 = 1 := by simp [Nat.mul_comm]\n"
    unparsed = "theorem e : 1 = 2 := by\n  skip\n  )\n"
    path = lean.write(
        f"{left}{unparsed}def f : Fin 2 := ⟨0, by rfl⟩\nexample : 1 = 2 := rfl\n"
        "theorem r : ∀ n : Nat, n = n\n  | 0 => nope\n  | _ + 1 => rfl\n"
        "theorem loop (n : Nat) : n = 1 := loop n\n"
    )
    reply = await lean("lean_fix", path=path, mode="isolate")
    assert lean.read(path) == (
        f"{left}{unparsed}def f : Fin 2 := ⟨0, by sorry /- rfl -/⟩\n"
        "example : 1 = 2 := sorry -- rfl\n"
        "theorem r : ∀ n : Nat, n = n\n  | 0 => sorry -- nope\n  | _ + 1 => rfl\n"
        "theorem loop (n : Nat) : n = 1 := sorry -- loop n\n"
    )
    assert reply.startswith("FAIL") and "line 5: left as it is, since it does not parse" in reply
    assert "line 2: left as it is, since it fails even with `sorry`" in reply


async def test_an_example_with_no_type_is_left_as_it_is(lean):
    path = lean.write(text := "example := Nat.add_com\n")
    assert "left as it is" in await lean("lean_fix", path=path, mode="isolate")
    assert lean.read(path) == text


async def test_no_step_that_gives_data_is_taken_out(lean):
    """Without the failing step, unification would choose the value 1."""
    text = (
        "def k : {n : Nat // n > 0} := by\n  refine ⟨?a, ?b⟩\n  rotate_left\n"
        "  case a => exact nope 7\n  exact Nat.one_pos\n"
    )
    path = lean.write(text)
    assert (await lean("lean_fix", path=path, mode="isolate")).startswith("FAIL")
    assert lean.read(path) == text


async def test_a_step_that_runs_out_of_heartbeats_or_time(lean):
    def text(limit, step):
        return (
            f"set_option maxHeartbeats {limit} in\ntheorem t : 1 = 1 ∧ 2 = 2 := by\n"
            f"  have a : 1 = 1 := by\n    {step}\n  have b : 2 = 2 := by simp\n  exact ⟨a, b⟩\n"
        )

    for limit, step in ((100, "iterate 1000 (iterate 1000 skip)"), (0, "sleep 100000")):
        path = lean.write(text(limit, step))
        reply = await lean("lean_fix", path=path, mode="isolate", timeout=8 if limit == 0 else 99)
        assert reply.startswith("SORRY") and lean.read(path) == text(limit, f"sorry -- {step}")


async def test_one_declaration_of_a_file_with_odd_bytes(lean):
    text = "-- 𝔸\r\ntheorem a : 1 = 2 := by rfl\r\ntheorem b : '𝔸' = 'a' := by\r\n  {}"
    path = lean.write(text.format("rfl\r\n  rfl").encode())
    await lean("lean_fix", path=path, declaration="b", mode="isolate")
    assert lean.read(path) == text.format("sorry -- rfl\r\n  -- rfl")
    assert "is not declared" in await lean.error(
        "lean_fix", path=path, declaration="c", mode="isolate"
    )
    assert "is a folder" in await lean.error("lean_fix", path="Lib")


async def test_undo_goes_back_write_by_write_and_never_over_another_edit(lean):
    path = "Lib/Undone.lean"
    await lean("lean_edit", path=path, new=BROKEN)
    await lean("lean_fix", path=path, mode="isolate")
    await lean("lean_edit", path=path, declaration="t", proof="sorry")
    assert (await lean("lean_edit", undo=True)).startswith("SORRY")
    assert lean.read(path) == SKELETON
    lean.write(f"{SKELETON}-- mine\n", path)
    assert "edited after that write" in await lean.error("lean_edit", path=path, undo=True)
    assert lean.read(path).endswith("-- mine\n")
    lean.write(SKELETON, path)
    assert (await lean("lean_edit", path=path, undo=True)).startswith("FAIL")
    assert lean.read(path) == BROKEN
    assert (await lean("lean_edit", path=path, undo=True)).startswith("NONE")
    assert not (lean.root / path).exists()
    assert "no write" in await lean.error("lean_edit", path=path, undo=True)
    assert "give `path`" in await lean.error("lean_edit", new="x")


async def test_undo_takes_only_what_it_was_asked_for(embed, tmp_path):
    root, data = tmp_path / "p", tmp_path / "data"
    root.mkdir()
    file, copy = root / "A.lean", root / "Copy.lean"
    text = f"{SMALL}-- 𝔸\r\n" + "-- filler\r\n" * 5000 + "-- old\n-- end"
    file.write_bytes(text.encode())
    async with embed(root, data_dir=data) as agent, AsyncLean(root, data_dir=data) as other:
        await agent("lean_edit", path="A.lean", old="old", new="new\n-- é")
        assert sum(record.stat().st_size for record in data.glob("undo/*/*")) < 1000
        with pytest.raises(LeanMcpError, match=r"you have no write.*A\.lean"):
            await other.undo()
        file.rename(copy)
        file.symlink_to(copy)
        assert "edited after" in await agent.error("lean_edit", undo=True)
        copy.replace(file)
        assert await other.undo(file) == [file] and file.read_bytes() == text.encode()


async def test_an_undo_that_fails_part_way_changes_nothing(tmp_path, monkeypatch):
    files = [tmp_path / "A.lean", tmp_path / "B.lean"]
    replace = Path.replace

    def full_disk(draft, path):
        if path == files[1]:
            raise OSError(errno.ENOSPC, "No space")
        return replace(draft, path)

    async with AsyncLean(tmp_path, data_dir=tmp_path) as lean:
        write = UndoableWrite(lean.workspace)
        for file in files:
            write.write(file, "-- a", "-- b")
            write.write(file, "-- b", "-- b c")
        [record] = tmp_path.glob("undo/*/*")
        assert not lean.workspace.project.is_visible(record)
        with monkeypatch.context() as patch, pytest.raises(LeanMcpError, match="No space"):
            patch.setattr(Path, "replace", full_disk)
            await lean.undo()
        assert [file.read_text() for file in files] == ["-- b c"] * 2
        await lean.undo()
        assert [file.read_text() for file in files] == ["-- a"] * 2


async def test_a_folder_is_one_write_which_outlives_the_server(site):
    low, high = site.root / "Lib" / "Low.lean", site.root / "Lib" / "High.lean"
    texts = {low: BROKEN, high: "import Lib.Low\nexample : 2 = 3 := t\n"}
    for file, text in texts.items():
        file.write_text(text)
    done = await site.command("fix", "Lib", "--mode", "isolate", "--json")
    fixed = json.loads(done.stdout)
    assert (done.returncode, fixed["status"], len(fixed["files"])) == (1, "SORRY", 2)
    await site.command("stop")
    skeleton = high.read_text()
    high.write_text(f"{skeleton}\n")
    assert (await site.command("fix", "Lib/Low.lean", "--undo")).returncode == 2
    assert low.read_text() == SKELETON
    high.write_text(skeleton)
    assert (await site.command("fix", "Lib/Low.lean", "--undo")).stdout.startswith(b"FAIL")
    assert {file: file.read_text() for file in texts} == texts


async def test_no_mode_can_change_a_statement_or_lose_an_edit(tmp_path, monkeypatch, engine):
    text = "def n : Nat := 1\ntheorem t : n = 2 := by\n  rfl\n"
    file = make_project(tmp_path / "p") / "Lib" / "A.lean"

    def mode(old, new, then=anyio.lowlevel.checkpoint):
        async def run(_, revision):
            at = text.index(old)
            revision.adopt([Rewrite(at, at + len(old), new, "changed")])
            await then()

        file.write_text(text)
        monkeypatch.setitem(fixing._MODES, "mend", run)

    async def edit():
        file.write_text("-- mine\n")

    async with AsyncLean(tmp_path / "p", data_dir=tmp_path / "data", engine=engine) as lean:
        for old, new in (
            (":= 1", ":= 2"),
            (":= 1", ":= nope"),
            ("n = 2", "n = 1"),
            ("rfl", "sorry\naxiom a : False"),
        ):
            mode(old, new)
            fixed = await lean.fix_file(file)
            assert "would change" in fixed.stopped and file.read_text() == text
        mode("rfl", "sorry", edit)
        with pytest.raises(Conflict):
            await lean.fix_file(file)
        assert file.read_text() == "-- mine\n"
        mode("rfl", "sorry", anyio.sleep_forever)
        with anyio.move_on_after(0.3):
            await lean.fix_file(file)
        assert file.read_text() == text
        monkeypatch.setattr(fixing, "_GRACE_SECONDS", 0)
        fixed = await lean.fix_file(file, timeout=2)
        assert fixed.report.status == "SORRY" and "stopped after 2 s" in fixed.stopped
        assert await lean.undo() == [file] and file.read_text() == text
        mode("rfl", "sleep 100000")
        fixed = await lean.fix_file(file, timeout=2)
        assert fixed.report.status == "FAIL" and file.read_text() == text
        with pytest.raises(LeanMcpError, match="no mode"):
            await lean.fix_file(file, mode="polish")


async def test_a_plan_takes_a_failed_attempt_and_a_patch(lean):
    statement = "opaque P : Nat → Prop\ntheorem big (h : P 0) : P 0 ∧ P 1 ∨ P 0 := by\n  sorry\n"
    await lean("lean_problem", name="attempted", statement=statement)
    attempt = "have a : P 0 := by exact h\nhave b : P 1 := by\n  exact h\nexact .inl ⟨a, b⟩"
    plan = {"problem": "attempted", "goal": "big"}
    assert "no single rejected code" in await lean.error("lean_plan", **plan, old="a", new="b")
    assert (await lean("lean_plan", **plan, code="exact h", action="lift")).startswith("REJECTED")
    reply = await lean("lean_plan", **plan, code=attempt, action="lift")
    assert (
        reply.startswith("OPEN") and "line 3: `sorry` for `exact h`" in reply and "big_1" in reply
    )
    assert (await lean("lean_plan", **plan, code="exact .inl nope")).startswith("REJECTED")
    assert "not in the rejected code" in await lean.error("lean_plan", **plan, old="zz", new="h")
    assert (await lean("lean_plan", **plan, old="nope", new="h")).startswith("REJECTED")
    assert (await lean("lean_plan", problem="attempted", old="inl", new="inr")).startswith("SOLVED")
