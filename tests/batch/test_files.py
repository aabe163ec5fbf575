"""The row store, the output file and the estimate, with no Lean."""

from contextlib import closing
from itertools import combinations, groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lean_mcp.batch.output import Output
from lean_mcp.batch.row_store import RowStore
from lean_mcp.batch.summary import pass_at
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.rows import Result, Row
from lean_mcp.project.header import Header, Import


def stored(statements):
    store = RowStore()
    for number, statement in enumerate(statements):
        if new := store.add(f"id{statement}", Row(str(statement), f"code {number}")):
            store.set_header(new, Header(False, (Import(f"M{statement % 2}"),)))
    return closing(store)


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(st.integers(0, 5), max_size=200), st.integers(0, 9), st.sets(st.integers(1, 200)))
def test_each_unfinished_row_is_handed_out_once_by_header(statements, lanes, finished):
    numbers = set(range(1, len(statements) + 1))
    with stored(statements) as store:
        for number in finished & numbers:
            store.record(number, "REJECTED", 0, b"")
        entries = [e for lot in (store.chunks(lanes) if lanes else store.groups()) for e in lot]
    assert sorted(entry.number for entry in entries) == sorted(numbers - finished)
    assert all(entry.row.code == f"code {entry.number - 1}" for entry in entries)
    for key in (lambda e: int(e.row.statement) % 2, lambda e: e.row.statement):
        runs = [value for value, _ in groupby(entries, key)]
        assert len(runs) == len(set(runs))


def test_groups_stay_whole_until_the_end():
    with stored([0, 2, 4, 6] * 20) as store:
        sizes = [len(chunk) for chunk in store.chunks(2)]
    assert sizes[:3] == [20, 20, 20] and sizes[-1] == 1


@pytest.mark.parametrize(
    "text", [b"my notes", b'{"row": 1}', b'{"row":1,"id":"a"}\n', b"\xff\xfe\n", b'{"row":1\n']
)
def test_a_foreign_file_is_left_alone(tmp_path, text):
    (out := tmp_path / "out").write_bytes(text)
    with stored([0]) as store, pytest.raises(LeanMcpError, match="line 1 is not a result"):
        Output(out, store, "here").resume()
    assert out.read_bytes() == text


def test_a_kill_at_any_byte_loses_only_the_unfinished_line(tmp_path):
    out = tmp_path / "out"
    with stored([0, 1]) as store:
        for number in (2, 1):
            Output(out, store, "here").add(number, "∀", Result("ACCEPTED", (), True, True, True))
    whole = out.read_bytes()
    for size in range(0, len(whole) + 1, 3):
        out.write_bytes(whole[:size])
        with stored([0, 1]) as store:
            Output(out, store, "here").resume()
            assert store.finished == whole[: size + 1].count(b"\n")
        assert set(out.read_bytes().splitlines(True)) <= set(whole.splitlines(True))


def test_pass_at_k_is_the_mean_over_all_draws():
    for passed in range(7):
        for k in range(1, 7):
            draws = [min(draw) < passed for draw in combinations(range(6), k)]
            assert pass_at(k, 6, passed) == pytest.approx(sum(draws) / len(draws))
