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
    rows.append({"full_name": "Farm.seven", "q1c_natural": "a llama hums"})
    (tmp_path / "qr.json").write_text(json.dumps(rows))
    (library := tmp_path / "Unbuilt").mkdir()
    source = "namespace Farm\n/-- Llamas hum. -/\n@[simp]\nlemma seven : 7 = 7 := rfl\nend Farm\n"
    (library / "A.lean").write_text(source)
    settings = ["--search-toolchain", "Init", "--embedding-model", "", "--sources", str(library)]
    main([str(tmp_path / "qr.json"), "--project", str(make_project(tmp_path / "p")), *settings])
    printed = capsys.readouterr().out
    assert "3 queries  recall@10 0.667" in printed
    assert "1 left out" in printed


def test_mathlibqr_is_split_by_declaration(tmp_path):
    rows = [
        {"full_name": f"n{n}", "file": f"Mathlib/{area}/A.lean", "q1": f"{area} {n}", "q2": "b"}
        for n, area in enumerate(["Order", "Topology"] * 10)
    ]
    (tmp_path / "qr.json").write_text(json.dumps(rows))
    parts = [read_queries(tmp_path / "qr.json", p) for p in ("tuning", "untuned", "held-out")]
    assert sum(len({row.names[0] for row in part}) for part in parts) == 20 == len(parts[2])
    assert not any("Order" in row.query for row in parts[0])
