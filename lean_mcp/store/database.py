"""One project's locked problems, receipts, notes and plans, in a SQLite file outside the project.

`PRAGMA user_version` holds the format. A release that changes the tables appends a step to
`_MIGRATIONS`; a file from a later release is refused and left as it is. An export of an earlier
format needs Lean to be renewed, so `problems/renewal.py` does that when the problem is next used.
"""

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from lean_mcp.engine.source import same_text
from lean_mcp.errors import LeanMcpError
from lean_mcp.project.trusted_libraries import from_mathlib
from lean_mcp.store.receipt import Receipt
from safeverify.problem import Problem
from safeverify.verdict import Status
from safeverify.worker_export import Export

OWN = "own modules"
PINNED = "The build of Mathlib"

_MIGRATIONS = [
    (
        """CREATE TABLE problems (
            name TEXT PRIMARY KEY, statement TEXT NOT NULL, targets TEXT NOT NULL,
            working_file TEXT NOT NULL, context TEXT, versions TEXT NOT NULL, export BLOB NOT NULL,
            locked_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP)""",
        """CREATE TABLE receipts (
            id INTEGER PRIMARY KEY, problem TEXT, verdict TEXT NOT NULL, receipt TEXT NOT NULL,
            statement TEXT, source TEXT, judged_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP)""",
        "CREATE INDEX receipts_by_problem ON receipts (problem, verdict)",
        "CREATE TABLE notes (problem TEXT PRIMARY KEY, text TEXT NOT NULL)",
        """CREATE TABLE plan_nodes (
            problem TEXT NOT NULL, name TEXT NOT NULL, node TEXT NOT NULL,
            PRIMARY KEY (problem, name))""",
        """CREATE TABLE plan_attempts (
            id INTEGER PRIMARY KEY, problem TEXT NOT NULL, at REAL NOT NULL, goal TEXT NOT NULL,
            outcome TEXT NOT NULL, detail TEXT NOT NULL)""",
        "CREATE INDEX plan_attempts_by_problem ON plan_attempts (problem, outcome)",
    ),
    (
        "CREATE TABLE project (token TEXT NOT NULL, last_inherited INTEGER NOT NULL)",
        "INSERT INTO project VALUES ('', 0)",
    ),
    ("ALTER TABLE problems ADD COLUMN kind TEXT NOT NULL DEFAULT 'file'",),
]


@dataclass(frozen=True)
class Locked:
    problem: Problem
    versions: dict[str, str]
    """Of the trusted libraries when it was locked, and of the project's modules under `OWN` and
    `PINNED`."""
    context: str | None = None
    """The file whose module name and options apply. Both paths start at the project."""
    name: str | None = None
    """None for a statement that came with the call, and is not kept."""
    working_file: str | None = None

    @property
    def pinned(self) -> list[str]:
        """Its imports from the project that the judge takes as built."""
        export = self.problem.export
        return from_mathlib(export.imports) if export.pinned_modules else []


@dataclass(frozen=True)
class Best:
    """A submission that passed when it was judged."""

    status: Status
    source: str
    receipt: dict[str, Any]
    inherited: bool
    """It may have been made in another project at this path."""

    def is_in(self, text: str) -> bool:
        return same_text(self.source, text)


def store_path(data_dir: Path, root: Path) -> Path:
    digest = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
    return data_dir / "problems" / f"{root.name[:40]}-{digest}.sqlite"


def _packed(export: Export) -> bytes:
    return zlib.compress(export.model_dump_json().encode(), 1)


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._guard():
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._db = sqlite3.connect(path, timeout=30, isolation_level=None)
            try:
                self._migrate()
                self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            except (sqlite3.Error, LeanMcpError):
                self._db.close()
                raise

    def close(self) -> None:
        self._db.close()

    @property
    def token(self) -> str:
        """See `identity.py`."""
        with self._guard():
            return str(self._db.execute("SELECT token FROM project").fetchone()[0])

    def claim(self, token: str, *, inherited: bool) -> None:
        last = "(SELECT coalesce(max(id), 0) FROM receipts)" if inherited else "last_inherited"
        with self._guard():
            self._db.execute(f"UPDATE project SET token = ?, last_inherited = {last}", (token,))

    def copy_from(self, other: "Store") -> None:
        """Replaces all that it holds, in one step."""
        with self._guard():
            other._db.backup(self._db)

    def add_missing(self, other: Path) -> None:
        """Takes in the problems of another store whose names are free, with all their rows."""
        tables = {
            "receipts": "problem, verdict, receipt, statement, source, judged_at",
            "notes": "problem, text",
            "plan_nodes": "problem, name, node",
            "plan_attempts": "problem, at, goal, outcome, detail",
        }
        with self._guard():
            self._db.execute("ATTACH ? AS other", (str(other),))
            try:
                with self.transaction() as db:
                    for table, columns in tables.items():
                        db.execute(
                            f"INSERT INTO main.{table} ({columns}) SELECT {columns} "
                            f"FROM other.{table} "
                            "WHERE problem NOT IN (SELECT name FROM main.problems) "
                            "AND problem NOT NULL ORDER BY rowid"
                        )
                    db.execute("INSERT OR IGNORE INTO main.problems SELECT * FROM other.problems")
            finally:
                self._db.execute("DETACH other")

    def add(self, locked: Locked) -> bool:
        """False, and no change, if the name is taken."""
        problem = locked.problem
        row = (
            locked.name,
            problem.source,
            orjson.dumps(problem.chosen).decode(),
            locked.working_file,
            locked.context,
            orjson.dumps(locked.versions).decode(),
            _packed(problem.export),
        )
        columns = "name, statement, targets, working_file, context, versions, export"
        with self._guard():
            insert = f"INSERT OR IGNORE INTO problems ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?)"
            return self._db.execute(insert, row).rowcount == 1

    def add_folder(self, name: str, path: str, statement: str, lock: bytes) -> None:
        """No change if the name is taken. `problems/folder/locked_folder.py` encodes the lock."""
        insert = """INSERT OR IGNORE INTO problems
            (name, statement, working_file, export, targets, versions, kind)
            VALUES (?, ?, ?, ?, '[]', '{}', 'folder')"""
        with self._guard():
            self._db.execute(insert, (name, statement, path, zlib.compress(lock, 1)))

    def is_folder(self, name: str) -> bool:
        with self._guard():
            query = "SELECT 1 FROM problems WHERE name = ? AND kind = 'folder'"
            return self._db.execute(query, (name,)).fetchone() is not None

    def folder(self, name: str) -> bytes | None:
        """The lock of a problem that is a folder."""
        with self._guard():
            query = "SELECT export FROM problems WHERE name = ? AND kind = 'folder'"
            row = self._db.execute(query, (name,)).fetchone()
            return zlib.decompress(row[0]) if row else None

    def renew(self, locked: Locked) -> None:
        """Takes a new elaboration of the same statement."""
        row = (orjson.dumps(locked.versions).decode(), _packed(locked.problem.export), locked.name)
        with self._guard():
            self._db.execute("UPDATE problems SET versions = ?, export = ? WHERE name = ?", row)

    def get(self, name: str) -> Locked | None:
        """A problem that is one file."""
        columns = "statement, targets, working_file, context, versions, export"
        with self._guard():
            row = self._db.execute(
                f"SELECT {columns} FROM problems WHERE name = ? AND kind = 'file'", (name,)
            ).fetchone()
            if row is None:
                return None
            statement, targets, working_file, context, versions, blob = row
            export = Export.model_validate_json(zlib.decompress(blob))
            problem = Problem(statement, export, tuple(orjson.loads(targets)))
            return Locked(problem, orjson.loads(versions), context, name, working_file)

    def recent_names(self, limit: int) -> list[str]:
        with self._guard():
            rows = self._db.execute(
                "SELECT name FROM problems ORDER BY rowid DESC LIMIT ?", (limit,)
            )
            return [name for (name,) in rows]

    def has_working_file(self, path: str) -> bool:
        with self._guard():
            query = "SELECT 1 FROM problems WHERE working_file = ?"
            return self._db.execute(query, (path,)).fetchone() is not None

    def record(self, name: str | None, statement: str, receipt: Receipt, source: str) -> None:
        """The texts are kept unless the submission was rejected."""
        status = receipt.verdict.status
        texts = (None, None) if status is Status.REJECTED else (statement, source)
        row = (name, status.value, orjson.dumps(receipt.as_json()).decode(), *texts)
        columns = "problem, verdict, receipt, statement, source"
        with self._guard():
            self._db.execute(f"INSERT INTO receipts ({columns}) VALUES (?, ?, ?, ?, ?)", row)

    def best(self, name: str) -> Best | None:
        """The latest solution; failing that, the latest submission that needs review."""
        query = """SELECT verdict, source, receipt, id <= last_inherited FROM receipts, project
            WHERE problem = ? AND verdict != 'REJECTED'
            ORDER BY verdict = 'NEEDS_REVIEW', id DESC LIMIT 1"""
        with self._guard():
            row = self._db.execute(query, (name,)).fetchone()
            return Best(Status(row[0]), row[1], orjson.loads(row[2]), bool(row[3])) if row else None

    def sources(self, name: str) -> list[str]:
        """The submissions that were not rejected, the latest first."""
        query = "SELECT source FROM receipts WHERE problem = ? AND source NOT NULL ORDER BY id DESC"
        with self._guard():
            return [source for (source,) in self._db.execute(query, (name,))]

    def history(self, name: str) -> tuple[str, int, list[tuple[int, str]]]:
        """A problem's statement, the Unix time of its locking, and each verdict with its time."""
        with self._guard():
            query = "SELECT statement, strftime('%s', locked_at) + 0 FROM problems WHERE name = ?"
            statement, locked_at = self._db.execute(query, (name,)).fetchone()
            query = """SELECT strftime('%s', judged_at) + 0, verdict FROM receipts
                WHERE problem = ? ORDER BY id"""
            return statement, locked_at, self._db.execute(query, (name,)).fetchall()

    def notes(self, name: str) -> str:
        with self._guard():
            row = self._db.execute("SELECT text FROM notes WHERE problem = ?", (name,)).fetchone()
            return str(row[0]) if row else ""

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[sqlite3.Connection]:
        """All of the block or none of it. Calls share the connection, so it must not await."""
        with self._guard(), self._db:
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield self._db

    def _migrate(self) -> None:
        with self.transaction():
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > len(_MIGRATIONS):
                raise LeanMcpError(f"{self.path} is from a later lean-mcp. Upgrade to open it.")
            for number, steps in enumerate(_MIGRATIONS[version:], version + 1):
                for step in (*steps, f"PRAGMA user_version = {number}"):
                    self._db.execute(step)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, zlib.error, ValueError) as error:
            raise LeanMcpError(f"Cannot use the problem store {self.path}: {error}") from error
