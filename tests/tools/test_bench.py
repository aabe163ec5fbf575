import pytest

from tests.agent import make_project
from tools.bench.__main__ import main, parse_arguments
from tools.bench.report import OURS, Row
from tools.bench.texts import Source, generated


def test_a_row_gives_median_p90_ratio_and_blame():
    row = Row("job")
    for number in range(1, 11):
        row.add(OURS, number / 1000)
        row.add("peer", 1.1)
    row.expect("peer", False, "a stale answer")
    assert row.lines() == [
        "| job | 5.5 ms (9.0 ms) | peer | 1.10 s (1.10 s) | 200x | 10 | WRONG: peer |"
    ]


def test_proofs_in_comments_and_term_proofs_are_not_edited():
    proof = "theorem t : True := by\n  trivial\n\n"
    text = f"/-\n{proof}-/\ntheorem u : True :=\n  trivial\n\n{proof}"
    assert [p.first_tactic for p in Source("", tuple(text.split("\n"))).proofs()] == [9]


@pytest.mark.anyio
async def test_a_short_run_checks_its_answers_and_cleans_up(tmp_path, capsys):
    root = make_project(tmp_path / "p")
    (root / "Lib.lean").write_text(generated(50).text)
    jobs = ["goals", "edit", "lemma", "statement", "tactics", "snippet"]
    options = ["--project", str(root), "--no-peer", "--rounds", "1", "--only", *jobs]
    code = await main(parse_arguments(["Lib.lean", *options]))
    table, errors = capsys.readouterr()
    assert code == 0, table + errors
    assert table.count("| right |") == len(jobs) + 1
    assert "Lean's own work" in table
    assert not list(root.glob("Bench*"))
