"""A batch's rows and results, in a nameless SQLite file, so that memory does not grow with them.

Rows are numbered from 1 in the order of the input. They are handed out by header, then by
statement, the likely slow ones first. The system deletes the file however this process ends.
"""

import hashlib
import itertools
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import orjson

from lean_mcp.batch.ordering import likely_cost
from lean_mcp.problems.rows import Row
from lean_mcp.project.header import Header

_CHUNK_ROWS = 32
_GROUP_BYTES = 4 << 20
_ROW_BYTES = 1000
_TABLES = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE headers (id INTEGER PRIMARY KEY, key TEXT UNIQUE, modules BLOB);
    CREATE TABLE attempt_headers (number INTEGER PRIMARY KEY, header INTEGER);
    CREATE TABLE statements (id INTEGER PRIMARY KEY, digest BLOB UNIQUE, header INTEGER, data BLOB);
    CREATE TABLE rows (number INTEGER PRIMARY KEY, id TEXT, statement INTEGER, code TEXT,
        cost INTEGER);
    CREATE TABLE results (number INTEGER PRIMARY KEY, verdict TEXT, layers INTEGER, line BLOB);
"""


@dataclass(frozen=True)
class StoredRow:
    number: int
    id: str
    statement: int
    row: Row

    @property
    def size(self) -> int:
        return len(self.row.code) + len(self.row.statement) + _ROW_BYTES


def _names(headers: Iterable[tuple[bytes]]) -> list[str]:
    return sorted({name for (modules,) in headers for name in orjson.loads(modules)})


class RowStore:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(_TABLES)
        self._hash = hashlib.sha256()
        self.count = 0
        self.faults: set[int] = set()
        """The rows that Lean did not finish reading. With any, `digest` may differ next time."""

    def close(self) -> None:
        self._db.close()

    @property
    def digest(self) -> str:
        """Of all that the rows say, in order."""
        return self._hash.hexdigest()[:16]

    def add(self, id: str, row: Row) -> int | None:
        """The number of its statement if that is new, and so needs `set_header`."""
        data = row.problem
        digest = hashlib.sha256(data).digest()
        known = self._db.execute("SELECT id FROM statements WHERE digest = ?", (digest,)).fetchone()
        insert = "INSERT INTO statements (digest, data) VALUES (?, ?)"
        statement = known[0] if known else self._db.execute(insert, (digest, data)).lastrowid
        self._append(id, statement, row.code)
        self._hash.update(digest)
        return None if known else statement

    def add_bad(self, id: str, why: str, *, fault: bool = False) -> None:
        self._append(id, None, why)
        if fault:
            self.faults.add(self.count)

    def row_digest(self, number: int) -> str:
        """Of all that one row says."""
        query = """SELECT rows.id, hex(digest), code FROM rows
            JOIN statements ON statements.id = statement WHERE number = ?"""
        row = self._db.execute(query, (number,)).fetchone()
        return hashlib.sha256(orjson.dumps(row)).hexdigest()[:16]

    def _append(self, id: str, statement: int | None, text: str) -> None:
        self.count += 1
        values = (self.count, id, statement, text, likely_cost(text))
        self._db.execute("INSERT INTO rows VALUES (?, ?, ?, ?, ?)", values)
        # Why a row is bad can name the input's path, which is no part of the input.
        self._hash.update(orjson.dumps([id, text] if statement else None))

    def set_header(self, statement: int, header: Header) -> None:
        update = "UPDATE statements SET header = ? WHERE id = ?"
        self._db.execute(update, (self._header_id(header), statement))

    def set_attempt_header(self, header: Header) -> None:
        """Of the code of the row that was added last."""
        insert = "INSERT INTO attempt_headers VALUES (?, ?)"
        self._db.execute(insert, (self.count, self._header_id(header)))

    def _header_id(self, header: Header) -> int:
        key, modules = repr(header), orjson.dumps([i.module for i in header.imports])
        insert = "INSERT OR IGNORE INTO headers (key, modules) VALUES (?, ?)"
        self._db.execute(insert, (key, modules))
        return int(self._db.execute("SELECT id FROM headers WHERE key = ?", (key,)).fetchone()[0])

    def modules(self) -> list[str]:
        """All that the statements and attempts import."""
        return _names(self._db.execute("SELECT modules FROM headers"))

    def row_modules(self, number: int) -> list[str]:
        """All that one row's statement and attempt import."""
        query = """SELECT modules FROM headers WHERE id IN (
            SELECT header FROM rows JOIN statements ON statements.id = statement WHERE number = :n
            UNION SELECT header FROM attempt_headers WHERE number = :n)"""
        return _names(self._db.execute(query, {"n": number}))

    def bad(self) -> Iterator[tuple[int, str, str]]:
        """The number, id and reason of each unreadable row that has no result yet."""
        return self._db.execute(
            "SELECT number, id, code FROM rows WHERE statement IS NULL"
            " AND NOT EXISTS (SELECT 1 FROM results WHERE results.number = rows.number)"
        )

    def chunks(self, lanes: int) -> Iterator[list[StoredRow]]:
        """The rows that have no result yet, in small lots for a cluster, by statement.

        Chunks shrink towards the end, so that no lane idles while another has a queue.
        """
        left = self.count - self.finished
        chunk: list[StoredRow] = []
        size = 0
        for _, group in itertools.groupby(self._pending(), lambda entry: entry.statement):
            start = len(chunk)
            for entry in group:
                if len(chunk) >= min(_CHUNK_ROWS, -(-left // lanes)) or size > _GROUP_BYTES:
                    cut = start or len(chunk)
                    yield chunk[:cut]
                    chunk, start, left = chunk[cut:], 0, left - cut
                    size = sum(e.size for e in chunk)
                chunk.append(entry)
                size += entry.size
        if chunk:
            yield chunk

    def groups(self) -> Iterator[list[StoredRow]]:
        """The rows that have no result yet, by statement. Only a huge group comes in parts."""
        for _, entries in itertools.groupby(self._pending(), lambda entry: entry.statement):
            group: list[StoredRow] = []
            size = 0
            for entry in entries:
                if size > _GROUP_BYTES:
                    yield group
                    group, size = [], 0
                group.append(entry)
                size += entry.size
            yield group

    def _pending(self) -> Iterator[StoredRow]:
        order = self._db.execute(
            "SELECT number FROM rows JOIN statements ON statements.id = statement"
            " WHERE number NOT IN (SELECT number FROM results)"
            " ORDER BY header, -avg(cost) OVER (PARTITION BY statement), statement, number"
        )
        query = """SELECT rows.id, statement, data, code FROM rows
            JOIN statements ON statements.id = statement WHERE number = ?"""
        for (number,) in order:
            id, statement, data, code = self._db.execute(query, (number,)).fetchone()
            text, targets, answers, context = orjson.loads(data)
            yield StoredRow(
                number, id, statement, Row(text, code, tuple(targets), answers, context)
            )

    def record(self, number: int, verdict: str, layers: int, line: bytes) -> bool:
        """False, and no change, if the row has a result. `layers` counts those that it passed."""
        insert = "INSERT OR IGNORE INTO results VALUES (?, ?, ?, ?)"
        return self._db.execute(insert, (number, verdict, layers, line)).rowcount == 1

    @property
    def finished(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM results").fetchone()[0])

    def lines(self, verdict: str = "%") -> Iterator[bytes]:
        query = "SELECT line FROM results WHERE verdict LIKE ? ORDER BY number"
        return (line for (line,) in self._db.execute(query, (verdict,)))

    def invalid_statements(self) -> Iterator[tuple[str, int, bytes]]:
        """For each: the id of its first row, how many rows it has, and the first one's result."""
        query = """SELECT id, count(*), line, min(number) first
            FROM results JOIN rows USING (number)
            WHERE verdict = 'INVALID' AND statement IS NOT NULL GROUP BY statement ORDER BY first"""
        return ((id, rows, line) for id, rows, line, _ in self._db.execute(query))

    def outcomes(self) -> Iterator[tuple[str, int, int]]:
        """Each verdict and number of layers passed, with how many rows have them."""
        return self._db.execute("SELECT verdict, layers, count(*) FROM results GROUP BY 1, 2")

    def tallies(self) -> Iterator[tuple[int, int, int]]:
        """Each number of judged attempts and of accepted ones, with how many problems have them.

        A problem is an id with a statement: published sets reuse ids.
        """
        return self._db.execute(
            """SELECT n, c, count(*) FROM (SELECT count(*) n, sum(verdict = 'ACCEPTED') c
            FROM results JOIN rows USING (number) WHERE verdict NOT IN ('INVALID', 'FAULT')
            GROUP BY id, statement) GROUP BY n, c"""
        )
