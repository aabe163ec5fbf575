import json
from pathlib import Path

from tests.agent import make_project
from tools.recall import main, read_queries


def test_the_two_halves_are_apart():
    folder = Path(__file__).parents[2] / "tools" / "queries"
    tuning, held_out = (
        {row.query for row in read_queries(folder / f"{half}.jsonl")}
        for half in ("tuning", "held-out")
    )
    assert len(tuning | held_out) == len(tuning) + len(held_out) >= 150


def test_scoring_in_the_format_of_mathlibqr(tmp_path, capsys):
    rows = [
        {"full_name": "Nat.gcd_comm", "q1b_latex": "", "q2_slogan": "gcd of naturals commutes"},
        {"full_name": "Nat.gcd_comm", "q3_nickname": "zzqx"},
        {"full_name": "Real.sin", "q3_nickname": "sine"},
    ]
    (tmp_path / "qr.json").write_text(json.dumps(rows))
    settings = ["--search-toolchain", "Init", "--embedding-model", ""]
    main([str(tmp_path / "qr.json"), "--project", str(make_project(tmp_path / "p")), *settings])
    printed = capsys.readouterr().out
    assert "2 queries  recall@10 0.500" in printed
    assert "1 left out" in printed
