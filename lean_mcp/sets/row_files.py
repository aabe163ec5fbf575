"""Opens a file of rows in any published format, and streams them."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from lean_mcp.errors import LeanMcpError
from lean_mcp.sets import tables
from lean_mcp.sets.json_rows import json_rows
from lean_mcp.sets.task import Record

_START = 1 << 16
_COMPRESSED = (".gz", ".zst", ".bz2", ".xz")
_TABLES = (".csv", ".tsv")
_KINDS = ((".jsonl", ".json", ".ndjson"), (".parquet", ".arrow"), _TABLES, (".zip",))
_METADATA = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}
"""Hugging Face keeps these beside the rows."""
_LFS_POINTER = b"version https://git-lfs"


def row_files(files: Sequence[Path]) -> list[Path]:
    """Those of the first kind that there is, since a set often comes in several."""
    known = set(files)
    for suffixes in _KINDS:
        if found := [
            file
            for file in files
            if _plain(file).suffix.lower() in suffixes
            and file.name not in _METADATA
            and (_plain(file) == file or _plain(file) not in known)
        ]:
            return sorted(found)
    return []


def _plain(file: Path) -> Path:
    return file.with_suffix("") if file.suffix.lower() in _COMPRESSED else file


def records(path: Path, limit: int) -> Iterator[Record]:
    """`limit` is the most characters in one row. A file of text may be a pipe."""
    try:
        with path.open("rb") as file:
            yield from _read(path, file, limit)
    except LeanMcpError:
        raise
    except Exception as error:  # noqa: BLE001 - each format's library has errors of its own
        why = getattr(error, "strerror", None) or error
        raise LeanMcpError(f"Cannot read {path}: {why}") from None


def _read(path: Path, file: IO[bytes], limit: int) -> Iterator[Record]:
    from xopen import xopen  # Not on every start of the server.

    with xopen(file, "rb", threads=0) as data:
        start = data.peek(_START)  # type: ignore[attr-defined]
        if start.startswith(_LFS_POINTER):
            raise LeanMcpError(f"{path} is only a pointer to its data. Run `git lfs pull`.")
        if start.startswith((b"PAR1", b"PK\3\4")) and not file.seekable():
            raise LeanMcpError(f"{path} is a pipe, and Parquet and zip need a file.")
        if start.startswith(b"PAR1") or path.suffix.lower() == ".arrow":
            yield from tables.arrow_rows(path, data, start)
        elif start.startswith(b"PK\3\4"):
            yield from _members(path, data, limit)
        elif start[257:262] == b"ustar":
            raise LeanMcpError(f"{path} is a tar archive. Unpack it, and name a file or folder.")
        else:
            yield from _text(path, data, limit)


def _members(path: Path, data: IO[bytes], limit: int) -> Iterator[Record]:
    with zipfile.ZipFile(data) as archive:
        names = {Path(name): name for name in archive.namelist()}
        if Path("xl/workbook.xml") in names:
            raise LeanMcpError(f"{path} is a spreadsheet. Save it as CSV in UTF-8.")
        shown = [name for name in names if not any(part[0] == "." for part in name.parts)]
        members = [name for name in row_files(shown) if name.suffix.lower() != ".zip"]
        if len(members) != 1 or any(name.suffix == ".lean" for name in shown):
            raise LeanMcpError(f"{path} is not one file of rows. Unpack it, and name the folder.")
        with archive.open(names[members[0]]) as member:
            yield from _read(path / members[0].name, member, limit)


def _text(path: Path, data: IO[bytes], limit: int) -> Iterator[Record]:
    # Bytes that are not UTF-8 spoil only their own row, where validation finds them.
    file = io.TextIOWrapper(data, encoding="utf-8-sig", errors="surrogateescape")
    line, text = 1, file.readline(_START)
    while text.isspace():
        line, text = line + 1, file.readline(_START)
    if "\0" in text:
        raise LeanMcpError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    named = _plain(path).suffix.lower() in _TABLES
    if not text.lstrip().startswith(("{", "[")) and (named or tables.is_header(text)):
        yield from tables.csv_rows(path, file, line, text, limit)
    else:
        yield from json_rows(path, file, line, text, limit)
