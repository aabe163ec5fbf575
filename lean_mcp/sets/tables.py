"""The rows of a table: CSV, TSV, Parquet or Arrow."""

import ast
import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO, TextIO

from lean_mcp.errors import LeanMcpError
from lean_mcp.sets.fields import ATTEMPT_FIELDS, FIELDS, STATEMENT_FIELDS, id_of
from lean_mcp.sets.task import BadRow, Record

_DELIMITERS = ",\t;|"
_MOST_TITLE_LINES = 20
_BATCH_ROWS = 256


def is_header(text: str) -> bool:
    return _header(text) is not None


def _header(text: str) -> tuple[str, list[str]] | None:
    """The delimiter and the columns, if the line names a column of statements."""
    for delimiter in _DELIMITERS:
        with suppress(csv.Error):
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
            names = list(map(_name, cells))
            if STATEMENT_FIELDS.intersection(names):
                return delimiter, names
    return None


def _name(cell: str) -> str:
    return "_".join(cell[:100].lstrip("\ufeff").lower().split())


def csv_rows(path: Path, file: TextIO, line: int, text: str, limit: int) -> Iterator[Record]:
    """`text` has been read, and is `line`. `limit` is the most characters in a cell."""
    while not (header := _header(text)):
        if line > _MOST_TITLE_LINES or not (text := file.readline(limit)):
            raise LeanMcpError(f"{path} has no column named `statement` or `formal_statement`.")
        line += 1
    delimiter, names = header
    if twice := next((name for name in names if name in FIELDS and names.count(name) > 1), None):
        raise LeanMcpError(f"{path}:{line}: two columns are named `{twice}`.")
    csv.field_size_limit(max(csv.field_size_limit(), min(limit, 2**31 - 1)))
    spaced = delimiter != "\t" and all(cell.startswith(" ") for cell in text.split(delimiter)[1:])
    reader = csv.reader(
        chain([text], file), delimiter=delimiter, strict=True, skipinitialspace=spaced
    )
    above = line - 1
    next(reader)
    while True:
        line = above + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            # A cell can span lines, so nothing marks the next row.
            yield BadRow(path, line, f"not CSV ({error}); the rest of the file was not read")
            return
        if "".join(cells).strip() and list(map(_name, cells)) != names:  # Joined files repeat it.
            yield _csv_row(path, line, names, cells)


def _csv_row(path: Path, line: int, names: list[str], cells: list[str]) -> Record:
    row: dict[str, object] = {
        name: cell
        for name, cell in zip(names, cells, strict=False)
        if cell.strip() or name in ATTEMPT_FIELDS
    }
    if any(names[len(cells) :]) or "".join(cells[len(names) :]).strip():
        why = f"the row has {len(cells)} cells, and the header {len(names)}"
        return BadRow(path, line, why, id_of(row))
    for name in row.keys() & {"targets", "answers"}:
        row[name] = _collection(str(row[name]))
    if isinstance(targets := row.get("targets"), str):
        row["targets"] = re.findall(r"[^\s,]+", targets)
    return line, row


def _collection(cell: str) -> object:
    """A list or a table as JSON or as pandas writes it. Anything else stays text."""
    if cell.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return ast.literal_eval(re.sub(r"'\s+'", "', '", cell.strip()))  # NumPy has no commas.
    return cell


def arrow_rows(path: Path, file: IO[bytes], start: bytes) -> Iterator[Record]:
    """`start` is how the file begins. A row's number stands for its line."""
    try:
        from pyarrow import ipc, parquet
    except ImportError:
        raise LeanMcpError(
            f"Reading {path} needs the `parquet` extra: pip install '.[parquet]', or pyarrow."
        ) from None
    if start.startswith(b"PAR1"):
        table = parquet.ParquetFile(file)
        known = [name for name in table.schema_arrow.names if name in FIELDS]
        batches = table.iter_batches(_BATCH_ROWS, columns=known or None)
    elif start.startswith(b"ARROW1"):
        stored = ipc.open_file(file)
        batches = map(stored.get_batch, range(stored.num_record_batches))
    else:
        batches = ipc.open_stream(file)
    rows = (batch.to_pylist(maps_as_pydicts="strict") for batch in batches)
    yield from enumerate(chain.from_iterable(rows), 1)
