import anyio
import pytest

pytestmark = pytest.mark.anyio

TWO = "theorem a : 1 ≤ 2 := by\n  sorry\n\n-- About b.\ntheorem b : 2 ≤ 3 := by\n  sorry\n"


async def test_an_edit_writes_and_compiles(lean):
    path = lean.write(TWO)
    reply = await lean("lean_edit", path=path, old="sorry", new="decide", line=6)
    assert reply.startswith("SORRY 1 sorry\n2:3 sorry in a")
    assert await lean("lean_edit", path=path, declaration="a", proof="Nat.le_succ 1") == "PASS"
    assert lean.read(path) == TWO.replace("by\n  sorry", "Nat.le_succ 1", 1).replace(
        "sorry", "decide"
    )


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (
            {"old": "sorry", "new": "x"},
            "2 times. Add `line`, or more text:\n2:   sorry\n6:   sorry",
        ),
        ({"old": "sorry", "new": "x", "line": 4}, "not on line 4"),
        ({"old": "theorem b : 2 <= 3", "new": "x"}, "Nearest:\n5: theorem b : 2 ≤ 3 := by"),
        ({"new": "x"}, "exists"),
        ({"old": "sorry"}, "give `old` and `new`"),
        ({"old": "a", "new": "b", "declaration": "a", "proof": "x"}, "give `old` and `new`"),
        ({"declaration": "bb", "proof": "x"}, "Nearest:\n5: b"),
        ({"declaration": "a", "proof": " "}, "empty"),
    ],
)
async def test_a_refused_edit_changes_nothing(lean, arguments, said):
    path = lean.write(TWO)
    assert said in await lean.error("lean_edit", path=path, **arguments)
    assert lean.read(path) == TWO


async def test_line_ends_and_permissions_stay(lean):
    path = lean.write(TWO.replace("\n", "\r\n").replace("b.\r\n", "b.\n").encode())
    (lean.root / path).chmod(0o640)
    await lean("lean_edit", path=path, old="3 := by\n  sorry", new="3 := by\n  skip\n  decide")
    assert await lean("lean_edit", path=path, declaration="a", proof="by\n  omega") == "PASS"
    assert lean.read(path) == (
        "theorem a : 1 ≤ 2 := by\r\n  omega\r\n\r\n-- About b.\n"
        "theorem b : 2 ≤ 3 := by\r\n  skip\r\n  decide\r\n"
    )
    assert (lean.root / path).stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("theorem t (_h : (let x := 1; x) = 1 := by rfl) : 0 < 1 ", ":= sorry"),
        ("/-- 𝓤 := -/\n@[simp] private theorem t : 0 < 1 ", ":= by\n  sorry"),
        ("open Nat in\ntheorem t : 0 < 1 ", ":= go\nwhere go := sorry"),
        ("theorem t : 0 < 1 ", ":= by\n  simp [\n\n  ) exact oops\n  done"),
        ("theorem t : 0 < 1 ", ":= by\n  skip\n ⟩ junk\n  open Nat in simp"),
        ("theorem t : 0 < 1 ", ":= by"),
        ("theorem t : 0 < 1 ", ":= by\n  repeat sleep 20"),
        ("theorem t : ∀ b : Bool, b = b\n  ", "| true => rfl\n  | false => sorry"),
    ],
)
async def test_a_proof_is_replaced_whole_and_nothing_else_is(lean, head, body):
    before, after = "namespace N\n", "\n\n/- Kept. -/\ntheorem u : True := trivial\nend N\n"
    path = lean.write((before + head + body + after).encode())
    assert await lean("lean_edit", path=path, declaration="t", proof="by decide") == "PASS"
    assert lean.read(path) == before + head + ":= by decide" + after


async def test_declarations_are_found_by_full_name_and_inside_mutual(lean):
    path = lean.write("""
        theorem A.t : 1 = 1 := sorry
        mutual
        theorem B.t : 2 = 2 := sorry
        theorem B.u : 3 = 3 := rfl
        end
    """)
    assert "ambiguous" in await lean.error("lean_edit", path=path, declaration="t", proof="rfl")
    await lean("lean_edit", path=path, declaration="B.t", proof=":= rfl")
    assert await lean("lean_edit", path=path, declaration="A.t", proof="rfl") == "PASS"


async def test_new_alone_creates_a_file(lean):
    assert await lean("lean_edit", path="Lib/New/Made.lean", new="def made := 1\n") == "PASS"
    assert lean.read("Lib/New/Made.lean") == "def made := 1\n"


async def test_only_the_projects_own_lean_files_can_be_written(lean):
    for path in ("Init/Core.lean", "../Outside.lean", "lean-toolchain"):
        await lean.error("lean_edit", path=path, old="lean", new="x")
    assert not (lean.root.parent / "Outside.lean").exists()


async def test_edits_at_once_all_land(lean):
    path = lean.write("".join(f"theorem t{i} : {i} = {i} := sorry\n" for i in range(8)))

    async def prove(i):
        await lean("lean_edit", path=path, declaration=f"t{i}", proof="by decide")

    async with anyio.create_task_group() as group:
        for i in range(8):
            group.start_soon(prove, i)
    assert await lean("lean_compile", path=path) == "PASS"
