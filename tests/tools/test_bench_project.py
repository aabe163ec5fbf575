import pytest

from tests.agent import SMALL, make_project
from tools.bench.report import OURS
from tools.bench_project.__main__ import main, parse_arguments
from tools.bench_project.jobs import TargetRow

LOW = """
namespace Low

def double (n : Nat) : Nat :=
  n + n

theorem double_eq (n : Nat) : double n = n + n := by
  unfold double
  with_reducible rfl

end Low
"""
TOP = """prelude
import Lib.Low

theorem le_double (n : Nat) : n ≤ Low.double n := by
  rw [Low.double_eq]
  exact Nat.le_add_right n n

-- The end.
"""


def test_a_row_says_when_it_misses_its_target():
    row = TargetRow("job", against="lean", target=50)
    for who, seconds in ((OURS, 1), ("lean", 49), ("peer", 60)):
        row.add(who, seconds)
    assert [line.split("|")[-2] for line in row.lines()] == [" 50x, **a miss** ", "  "]


@pytest.mark.anyio
async def test_a_changed_definition_is_timed_beside_lake_in_copies(tmp_path, capsys):
    root = make_project(tmp_path / "p")
    (root / "Lib/Low.lean").write_text(SMALL + LOW)
    (root / "Lib/Top.lean").write_text(TOP)
    files = [str(root), "--low", "Lib/Low.lean", "--top", "Lib/Top.lean"]
    code = await main(parse_arguments([*files, "--no-peer", "--idle", "0", "--only", "definition"]))
    table, errors = capsys.readouterr()
    assert code == 0, table + errors
    assert "`double`, check `Lib/Top.lean` (files that Lake finds broken: 1)" in table
    assert "| `lake build` |" in table
    assert list(tmp_path.iterdir()) == [root]
    assert (root / "Lib/Low.lean").read_text() == SMALL + LOW
