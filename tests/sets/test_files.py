"""Tables, compressed files and archives. All samples are our own."""

import csv
import io
import json
import sys
import tarfile
import zipfile

import pyarrow as pa
import pytest
from pyarrow import ipc, parquet
from xopen import xopen

from lean_mcp import BadRow, LeanMcpError
from lean_mcp.cli.main import main

STATEMENT = '/-- "A", b;\tc. -/\ntheorem t (a : Nat) :\n    a ≤ a + 1 := by sorry'
ROWS = [
    {"id": "007", "statement": STATEMENT, "proof": "omega", "targets": ["t"], "other": "x"},
    {"id": "b", "statement": STATEMENT, "proof": "", "targets": None, "other": None},
]
EXPECTED = [
    ("007", STATEMENT, STATEMENT.replace(" sorry", "\n  omega"), ("t",)),
    ("b", STATEMENT, STATEMENT, ()),
]
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)


def table(**format):
    writer = csv.DictWriter(text := io.StringIO(), ROWS[0], **format)
    writer.writeheader()
    writer.writerows(ROWS)
    return text.getvalue()


def save(path, text):
    with xopen(path, "wb", threads=0) as file:
        file.write(text.encode())
    return path


def tasks(pool, path):
    return [(t.id, t.statement, t.code, t.targets) for t in pool.read(path)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((f"set.jsonl.{suffix}", JSONL) for suffix in ("gz", "zst", "bz2", "xz")),
        ("set.csv", table()),
        ("set.csv.gz", table(quoting=csv.QUOTE_ALL)),
        ("set.tsv", table(delimiter="\t")),
        ("no suffix", table()),
        ("SET.CSV", "\ufeffsep=;\r\n" + table(delimiter=";") + ";;;;\r\n\r\n"),
        ("set.csv", table().replace("id,statement", "ID, Statement ", 1)),
        ("set.csv", table().replace("['t']", "t")),
    ],
    ids=lambda value: value[:16],
)
def test_text_in_any_form_gives_the_same_tasks(pool, tmp_path, name, text):
    assert tasks(pool, save(tmp_path / name, text)) == EXPECTED


def test_parquet_arrow_and_zip(pool, tmp_path):
    data = pa.Table.from_pylist(ROWS)
    parquet.write_table(data, tmp_path / "set.parquet")
    for name, new in (("stream.arrow", ipc.new_stream), ("file.arrow", ipc.new_file)):
        with new(tmp_path / name, data.schema) as writer:
            writer.write_table(data)
    with zipfile.ZipFile(tmp_path / "set.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("set/rows.csv", table())
        archive.writestr("__MACOSX/set/._rows.csv", "\0")
    assert [tasks(pool, file) for file in tmp_path.iterdir()] == [EXPECTED] * 4


def test_answers_in_a_table(pool, tmp_path):
    answers = pa.array([[("n", "4")]], pa.map_(pa.string(), pa.string()))
    parquet.write_table(pa.table({"statement": ["s"], "answers": answers}), tmp_path / "a.parquet")
    save(tmp_path / "a.csv", "statement,answers\ns,{'n': '4'}\n")
    assert [task.answers for f in tmp_path.iterdir() for task in pool.read(f)] == [{"n": "4"}] * 2


def test_a_folder_is_read_once_though_it_has_the_set_in_several_forms(pool, tmp_path):
    parquet.write_table(pa.Table.from_pylist(ROWS), tmp_path / "test.parquet")
    save(tmp_path / "dataset_infos.json", "{}")
    save(tmp_path / "test.csv", table())
    assert tasks(pool, tmp_path) == EXPECTED
    save(tmp_path / "test.jsonl", JSONL)
    save(tmp_path / "test.jsonl.gz", JSONL)
    assert tasks(pool, tmp_path) == EXPECTED


def test_a_bad_csv_row_has_its_line(pool, tmp_path):
    text = (
        f'id,statement\na,"two\nlines"\nb,x,y\nid,statement\nc\nd,{"x" * 200_000}\ne,"open\nf,x\n'
    )
    found = list(pool.read(save(tmp_path / "set.csv", text)))
    assert [(row.id, row.line, isinstance(row, BadRow)) for row in found] == [
        ("a", 2, False),
        ("b", 4, True),
        ("c", 6, True),
        ("d", 7, False),
        (None, 8, True),
    ]
    assert "the rest of the file was not read" in found[-1].reason


def test_what_cannot_be_read_says_why(pool, tmp_path, monkeypatch):
    def refused(path, why):
        with pytest.raises(LeanMcpError, match=why):
            list(pool.read(path))

    cut = save(tmp_path / "cut.jsonl.gz", JSONL)
    cut.write_bytes(cut.read_bytes()[:-12])
    refused(cut, "Cannot read")
    refused(save(tmp_path / "cut.parquet", "PAR1 and no more"), "Cannot read")
    refused(save(tmp_path / "a.parquet", "version https://git-lfs.github.com/spec/v1"), "lfs pull")
    refused(save(tmp_path / "a.csv", "id,theorem\n1,x\n"), "no column named `statement`")
    refused(save(tmp_path / "b.csv", "statement,proof,proof\n"), "two columns are named `proof`")
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "a.csv", "a.csv")
    refused(tmp_path / "a.tar.gz", "Unpack it")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    refused(tmp_path / "cut.parquet", "`parquet` extra")


def test_a_batch_from_a_compressed_table_with_a_marked_config_file(where, tmp_path):
    settings = "".join(f"{name} = {json.dumps(str(path))}\r\n" for name, path in where.items())
    config = save(tmp_path / "config.toml", f"\ufeff{settings}")
    rows, out = save(tmp_path / "set.csv.zst", table()), tmp_path / "out.jsonl"
    assert main(["batch", str(rows), "--out", str(out), "--config", str(config), "--jobs=1"]) == 0
    results = map(json.loads, out.read_text().splitlines())
    assert [(r["id"], r["verdict"]) for r in results] == [("007", "ACCEPTED"), ("b", "REJECTED")]
