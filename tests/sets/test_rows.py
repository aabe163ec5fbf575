"""JSON Lines and JSON lists. All samples are our own."""

import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lean_mcp import BadRow, LeanMcpError
from lean_mcp.sets.row_files import records

CLAIM = "theorem t (a : Nat) : a ≤ a + 1"
ROW = {"id": 7, "statement": f"{CLAIM} := by sorry", "code": f"{CLAIM} := by omega"}
LINE = json.dumps(ROW, ensure_ascii=False)


@pytest.fixture
def read(pool, tmp_path):
    def read(data, name="set.jsonl"):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return list(pool.read(tmp_path / name))

    return read


@pytest.mark.parametrize(
    ("ending", "proof"),
    [
        (" := by\n", "  omega"),
        (" := by", "\n  omega"),
        (" := by sorry", "omega"),
        (" :=", " by\n  omega"),
        (" :=\nsorry", "by omega"),
    ],
)
def test_each_ending_of_a_formal_statement_gives_a_problem(pool, read, ending, proof):
    row = {
        "name": "Problem_1",
        "header": "open Nat",
        "informal_prefix": "/-- One more is no less. -/\n",
        "formal_statement": CLAIM + ending,
        "formal_proof": proof,
    }
    [task] = read(json.dumps(row))
    assert (task.id, task.informal) == ("Problem_1", "One more is no less.")
    assert task.statement.startswith("open Nat\n/-- One") and "omega" not in task.statement
    assert pool.judge_all([task])[0].verdict == "ACCEPTED"


def test_a_list_of_whole_files_keeps_lines_and_drops_informal_solutions(read):
    whole = f"import Std\n{CLAIM} := by\n  sorry"
    rows = [
        {
            "id": n,
            "informal_statement": "Why?",
            "informal_solution": "42",
            "formal_statement": whole,
        }
        for n in (1, 2)
    ]
    first, bad, second = read(json.dumps([rows[0], 5, rows[1]], indent=2), "set.json")
    assert (first.id, first.line, first.statement, first.informal) == ("1", 2, f"{whole}\n", "Why?")
    assert (bad.line, bad.reason) == (8, "a row must be a JSON object")
    assert (second.id, second.line) == ("2", 9)
    assert "42" not in str(vars(first).values()).replace(str(first.path), "")


def test_a_bad_row_is_reported_by_line_and_the_rest_go_on(read):
    bad = [
        b"{broken",
        b'{"id": "x"}',
        b'{"id": "y", "statement": 3}',
        b'{"statement": "caf\xe9"}',
        b'{"statement": "\\ud800"}',
        b"[" * 100_000,
    ]
    found = read(b"\n".join([LINE.encode(), b"", *bad, LINE.encode()]))
    assert [row.line for row in found if isinstance(row, BadRow)] == [3, 4, 5, 6, 7, 8]
    assert [row.id for row in found] == ["7", None, "x", "y", None, None, None, "7"]
    assert str(found[3]).endswith("set.jsonl:5: `statement`: Input should be a valid string")
    assert found[4].reason == "`statement`: not valid UTF-8"


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{LINE}\r\n\ufeff{LINE}\r\n",
        f"\n\n{LINE}\r{LINE}",
        f"\ufeff[{LINE},\r\n{LINE}]",
        json.dumps(ROW, indent=1) * 2,
        f'{LINE[:-1]}, "header": NaN, "answers": {{"other": null}}}}\n' * 2,
    ],
)
def test_files_as_people_save_them(read, text):
    found = [(task.id, task.statement, task.code, task.answers) for task in read(text)]
    assert found == [("7", ROW["statement"], ROW["code"], {})] * 2


def test_what_cannot_be_read_names_the_cause(pool, read, tmp_path):
    with pytest.raises(LeanMcpError, match="not UTF-8"):
        read(LINE.encode("utf-16"))
    with pytest.raises(LeanMcpError, match="no file or folder"):
        next(pool.read(tmp_path / "absent"))
    for text in (f"[{LINE},\n{LINE[:20]}", f"[{LINE}\n"):
        task, cut = read(text)
        assert (task.id, cut.line) == ("7", 2) and "the rest of the file was not read" in cut.reason


def test_a_row_past_the_limit_is_skipped(tmp_path):
    (path := tmp_path / "set.jsonl").write_text(f'1\n"{"x" * 500}"\n3\n')
    first, long, last = records(path, 100)
    assert (first, long.line, last) == ((1, 1), 2, (3, 3))


def test_a_list_is_streamed(tmp_path):
    (path := tmp_path / "set.json").write_text(json.dumps([{"a": "x" * 1000}] * 5000))
    tracemalloc.start()
    count = sum(1 for _ in records(path, 1 << 20))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 5000 and peak < 1_000_000


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    st.lists(st.dictionaries(st.text(), st.text() | st.lists(st.integers()), max_size=3)),
    st.sampled_from([None, 1]),
    st.integers(65_400, 65_600),
)
def test_any_list_is_read_whole_wherever_a_chunk_ends(tmp_path_factory, rows, indent, padding):
    rows = [{"padding": "x" * padding}, *rows]
    path = tmp_path_factory.getbasetemp() / "list.json"
    path.write_text(json.dumps(rows, indent=indent))
    assert [value for _, value in records(path, 1 << 20)] == rows


def test_a_statement_that_cannot_be_locked_says_what_to_write(pool):
    header = 'notation "∑ " x " ∈ " s ", " f => List.sum (List.map (fun x => f) s)\n'
    outdated = {
        "(∑ x in [1], x) = 1 := by": "Write `∑ x ∈ s, f x`",
        "(∑ x\n    in [1], x) = 1 := by": "Write `∑ x ∈ s, f x`",
        "(λ x, x) 1 = 1 := by": "Write `fun x => e`",
        "1 = 1 :=\nbegin\n  sorry\nend": "Write `by sorry`",
        "1 =\xa01 := by": "not a plain space",
        "gone 1 = 1 := by": "in: theorem t : gone 1 = 1",
    }
    rows = [{"statement": f"{header}theorem t : {text}", "proof": "rfl"} for text in outdated]
    for result, advice in zip(pool.judge_all(rows), outdated.values(), strict=True):
        assert result.verdict == "INVALID" and advice in result.reasons[0].message
