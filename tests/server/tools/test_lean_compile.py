import pytest

pytestmark = pytest.mark.anyio


async def test_one_reply_has_the_verdict_the_errors_and_each_goal(lean):
    reply = await lean.compile("""
        theorem bound : 1 ≤ 2 := missing
        theorem main (a b : Nat) (h : a < b) : a ≤ b := by
          sorry
    """)
    lines = reply.split("\n")
    assert lines[:2] == [
        "FAIL 1 error, 1 sorry",
        "1:26 error in bound: Unknown identifier `missing`",
    ]
    assert lines[2].startswith("3:3 sorry in main [s")
    assert lines[3:] == ["  a b : Nat", "  h : a < b", "  ⊢ a ≤ b"]


@pytest.mark.parametrize(
    "text", ["", "-- sorry\n", 'def s := "sorry"', "example : True := trivial"]
)
async def test_a_clean_file_passes_in_one_word(lean, text):
    assert await lean.compile(text) == "PASS"


QUIET = "set_option warn.sorry false\n"


@pytest.mark.parametrize(
    "text",
    [
        "namespace A\ntheorem t : False := sorry\nend A",
        'macro "later" : tactic => `(tactic| first | omega | admit)\ntheorem t : False := by later',
        QUIET + "theorem t : False := by sorry",
        QUIET + "theorem t : False := sorryAx _ false",
        QUIET + "example : False := sorryAx _ false",
        QUIET + "open Nat in\nexample : False := by stop simp",
        QUIET + "private def d : Nat := Id.run do return sorryAx _ false",
        QUIET + "structure S where n : Nat := sorryAx _ false",
        QUIET + "def f (n : Nat) : Nat := f (n + 1)\ntermination_by n\ndecreasing_by sorry",
        "module\n" + QUIET + "public theorem t : False := sorryAx _ false",
        "module\n" + QUIET + "example : False := sorryAx _ false",
        "#guard_msgs (drop warning) in\ntheorem t : False := sorryAx _ false",
        "#guard_msgs (drop all) in\nexample : False := by simp",
        "#guard_msgs (drop error) in\ntheorem t : False := by simp",
    ],
)
async def test_a_hidden_sorry_is_found(lean, text):
    path = lean.write(text, "Lib/Hidden.lean")  # The fallback has a process for each file.
    assert (await lean("lean_compile", path=path)).startswith("SORRY 1 sorry\n")


async def test_an_error_after_a_slow_command_is_waited_for(lean):
    reply = await lean.compile("theorem a : True := by sleep 300; trivial\nexample : False := rfl")
    assert reply.startswith("FAIL 1 error\n2:20 error")


async def test_an_error_from_the_kernel_alone_fails(lean):
    reply = await lean.compile("""
        import Lean
        theorem t : False := by
          run_tac (← Lean.Elab.Tactic.getMainGoal).assign (.const ``trivial [])
    """)
    assert reply.startswith("FAIL 1 error\n2:9 error in t: (kernel)")


async def test_a_time_out_names_the_tactic_and_keeps_earlier_errors(lean):
    await lean.compile("")
    text = "example : 1 = 2 := by decide\ntheorem slow : True := by\n  repeat sleep 20\n#check x"
    path = lean.write(text)
    for _ in range(2):
        reply = await lean("lean_compile", path=path, timeout=1)
        assert reply.startswith(
            "TIMEOUT after 1 s in slow, line 3: repeat sleep 20\nso far: 1 error"
        )


async def test_exit_is_never_a_pass(lean):
    assert (await lean.compile("#exit\nexample : False := rfl")).startswith("FAIL")


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("/- import Nothing -/\n-- import Nor.This\nimport Std\n", 4),
        ("module\npublic import Init.Core\nimport all Init.Data.List.Basic\n", 4),
        ("prelude\nimport Init.Notation\n", 3),
        ("-- " + "long " * 2000 + "\nimport Std\n", 3),
    ],
)
async def test_headers(lean, header, line):
    reply = await lean.compile(header + "def 𝓤𝓥 : Nat := missing")
    assert reply == f"FAIL 1 error\n{line}:17 error in 𝓤𝓥: Unknown identifier `missing`"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\xef\xbb\xbfdef a := 1", "byte-order mark"),
        (b"def a :=\n\t1", "tabs are not allowed"),
        (b"import No.Such", "No.Such"),
        (b"import", "expected identifier"),
        (b"public import Std", "without `module`"),
        (b"def a := 1\nimport Std", "beginning of the file"),
    ],
)
async def test_a_file_that_lean_cannot_read_fails_with_the_cause(lean, data, cause):
    reply = await lean.compile(data)
    assert reply.startswith("FAIL") and cause in reply


async def test_crlf_reads_as_lf_and_paths_may_have_spaces(lean):
    text = "theorem t : True := by\n  skip\n  exact 1\n"
    path = lean.write(text.replace("\n", "\r\n").encode(), "dé jà/mon fichier.lean")
    one, other = await lean("lean_compile", path=path), await lean.compile(text)
    assert one.partition("state [")[0] == other.partition("state [")[0]


async def test_files_that_cannot_be_used_are_refused(lean, tmp_path):
    (tmp_path / "Secret.lean").write_text("def secret := 1")
    (lean.root / "Link.lean").symlink_to(tmp_path / "Secret.lean")
    for path, cause in [
        (lean.write("def é := 1".encode("utf-16")), "not UTF-8"),
        (lean.write(b" " * (17 << 20)), "larger than 16 MB"),
        ("Nowhere.lean", "no file"),
        ("Link.lean", "outside the project"),
        (str(tmp_path / "Secret.lean"), "outside the project"),
    ]:
        assert cause in await lean.error("lean_compile", path=path)


async def test_two_files_may_derive_the_same_lemmas(lean):
    text = "example (a b : List Nat) : List.merge a b = [] := by\n  unfold List.merge; split\n"
    text += "  all_goals sorry\n#check List.merge.eq_3\n#check List.merge.induct"
    for _ in range(2):
        reply = await lean.compile(text)
        assert reply.startswith("SORRY") and "PANIC" not in reply


async def test_each_failing_declaration_comes_before_any_second_error(lean):
    text = "".join(f"def d{i} : Nat × Nat × Nat := (bad{i}, worse, worst)\n" for i in range(120))
    reply = await lean.compile(text)
    assert reply.startswith("FAIL 360 errors\n")
    assert all(f"`bad{i}`" in reply for i in range(120))
    assert "left out: " in reply.split("\n")[-1]


async def test_profile_puts_the_slowest_first(lean):
    reply = await lean.compile(
        """
        theorem quick : True := trivial
        theorem slow : True ∧ True := by
          constructor
          · sleep 400
            trivial
          · trivial
        """,
        profile=True,
    )
    lines = reply.split("\n")
    assert lines[0] == "PASS"
    assert lines[lines.index("slowest declarations") + 1].endswith("line 2: slow")
    assert lines[lines.index("slowest tactics") + 1].endswith("line 4: sleep 400")
