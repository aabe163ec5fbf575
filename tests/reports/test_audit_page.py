"""`lean-mcp audit --html` on a small project, and its page in a real browser."""

from lean_mcp.cli.main import main
from lean_mcp.problems.audit.findings import Audit
from lean_mcp.reports.audit_page import audit_page
from lean_mcp.server.audit_view import AuditView, GraphDeclaration, GraphModule, ProjectGraph
from tests.agent import SMALL, make_project
from tests.reports.browser import in_browser
from tests.server.tools.test_lean_audit import git

MARKUP = "«</script><img src=x>»"
BASE = f"""{SMALL}
structure Pair where
  left : Nat
def Good (p : Pair) : Prop := p.left = 0
theorem pending (p : Pair) : Good p := sorry
theorem middle (p : Pair) : Good p := pending p
theorem summit (p : Pair) : Good p := middle p
theorem {MARKUP} : True := trivial
axiom cheat : False
theorem cheated : 1 = 2 := cheat.elim
theorem allowed : True := Lean.trustCompiler
theorem evaluated : 2 + 2 = 4 := by native_decide
theorem relying : 4 = 2 + 2 := evaluated.symm
unsafe def circular : False := circular
"""


def audit(root, page, *more):
    return main(["audit", "--project", str(root), "--no-share", "--html", str(page), *more])


def boxes(page):
    return {*page.locator("#view svg .name").all_text_contents()}


def follow(page, link, heading):
    link.click()
    page.locator("#view h3", has_text=heading).first.wait_for()


def test_the_page_shows_what_to_review_and_what_each_proof_rests_on(tmp_path, capsys):
    root, review, fail = make_project(tmp_path / "p"), tmp_path / "a.html", tmp_path / "b.html"
    (root / "Lib.lean").write_text(BASE, encoding="utf-8")
    for command in (["init"], ["add", "."], ["commit", "-m", "Base"]):
        git(root, *command)
    weakened = BASE.replace("p.left = 0", f"p.left = 0 ∨ True /- {MARKUP} -/ ∨ True")
    weakened += "example : False := sorry\n"
    (root / "Lib.lean").write_text(weakened, encoding="utf-8")
    assert audit(root, review, "--allowed-axioms", "Lean.trustCompiler") == 3
    assert capsys.readouterr().out.startswith("REVIEW 1 changed")
    (root / "Lib.lean").write_text(f"{BASE}def broken : Nat := {MARKUP}\n", encoding="utf-8")
    assert audit(root, fail) == 1

    def look(page, heard):
        page.goto(review.as_uri())
        assert page.locator("#status").inner_text() == "REVIEW"
        assert MARKUP in "".join(page.locator("mark").all_inner_texts())
        follow(page, page.locator("#view svg a"), "Lib")
        page.locator("#view svg .proved").wait_for()
        assert boxes(page) == {
            *("≔ Pair", "≔ Good Δ", "○ pending Δ", "◐ middle Δ", "◐ summit Δ", f"✓ {MARKUP}"),
            *("▲ cheat", "▲ cheated", "◆ allowed", "◆ evaluated", "◆ relying", "≔ circular"),
            "○ sorry in line 17 Δ",
        }
        follow(page, page.locator(".item a", has_text="summit"), "resting on a sorry")
        assert {"○ pending Δ", "◐ middle Δ", "◐ summit Δ"} < boxes(page)
        assert page.locator("#view td").all_inner_texts()[:2] == ["sorry", "○ pending"]
        assert not page.locator("img").count()
        assert heard == [review.as_uri()]
        page.goto(fail.as_uri())
        assert page.locator("#status").inner_text() == "FAIL"
        assert "Lib.lean:17:" in page.locator(".item").inner_text()
        assert MARKUP in page.locator("pre").inner_text()
        assert not page.locator("img, script, .proved").count()

    in_browser(look)


def test_no_other_file_is_replaced_and_no_earlier_result_is_left(tmp_path, capsys):
    root, page = make_project(tmp_path / "p"), tmp_path / "page.html"
    page.write_text("mine")
    assert audit(root, page) == 2 and "is no report" in capsys.readouterr().err
    assert page.read_text() == "mine"
    page.write_text(audit_page(AuditView("p", "", Audit("CLEAN", "0"), None)), encoding="utf-8")
    assert audit(root, page) == 2
    text = page.read_text(encoding="utf-8")
    assert "CLEAN" not in text and "git" in text.partition("<pre>")[2]


def test_a_large_project_opens_by_folder_and_is_filtered(tmp_path):
    modules = [GraphModule(f"Lib.F{m % 4}.M{m}", "", [m - 1] if m else []) for m in range(100)]
    declarations = [
        GraphDeclaration(f"lemma{n}", [], n // 20, 1, "", "proved", [], [n // 2] if n else [])
        for n in range(2000)
    ]
    declarations[-1].state = "open"
    view = AuditView("p", "", Audit("CLEAN", "0"), ProjectGraph(modules, declarations))
    (tmp_path / "page.html").write_text(audit_page(view), encoding="utf-8")

    def look(page, heard):
        page.goto((tmp_path / "page.html").as_uri() + "#folder=Gone.")
        assert page.locator("#view svg .node.open .name").text_content() == "F3.* (25)"
        assert len(boxes(page)) == 4
        follow(page, page.get_by_role("link", name="Declarations"), "2,000 declarations")
        assert len(boxes(page)) == 300 and "○ lemma1999" in boxes(page)
        page.fill("#filter", "M99 lemma199")
        page.locator("#view h3", has_text="10 declarations").wait_for()
        assert len(heard) == 1

    in_browser(look)
