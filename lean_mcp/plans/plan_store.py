"""A plan's nodes and the log of attempts on it, in the problem store.

A node is stored as the JSON of `Node`, which is therefore part of the store's format.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Literal

from cachetools import LRUCache, cached

from lean_mcp.plans.graph import Plan
from lean_mcp.plans.nodes import Node
from lean_mcp.store.database import Store

AttemptOutcome = Literal["proved", "sketched", "false", "pruned", "failed", "assembled"]

_DETAIL_CHARS = 400


@dataclass(frozen=True)
class PlanAttempt:
    at: float
    """Unix time."""
    goal: str
    """For an assembled file, the verdict."""
    outcome: AttemptOutcome
    detail: str
    """Why it failed or was pruned. For an assembled file, its hash."""


# A plan remembers what it has derived, and a call loads its plan several times.
@cached(LRUCache(16), key=lambda rows, _known: rows, lock=threading.Lock())
def _plan(rows: tuple[str, ...], known: Plan | None) -> Plan:
    """The plan that these rows hold. `known` is that plan, if the caller has it."""
    return known or Plan(map(Node.model_validate_json, rows))


class PlanStore:
    def __init__(self, store: Store, problem: str) -> None:
        self._store = store
        self._problem = problem

    def load(self) -> Plan:
        with self._store.transaction(write=False) as db:
            return self._read(db)

    def change(self, change: Callable[[Plan], Plan]) -> Plan:
        """Applies `change` to the plan as it is now, whoever else writes to it."""
        with self._store.transaction() as db:
            old = self._read(db)
            new = change(old).without_cycles()
            # A name with a new statement goes to the end: the first of equal lemmas is the goal.
            gone = [
                name
                for name, node in old.nodes.items()
                if name not in new.nodes or new.nodes[name].statement is not node.statement
            ]
            db.executemany(
                "DELETE FROM plan_nodes WHERE problem = ? AND name = ?",
                [(self._problem, name) for name in gone],
            )
            db.executemany(
                """INSERT INTO plan_nodes (problem, name, node) VALUES (?, ?, ?)
                ON CONFLICT DO UPDATE SET node = excluded.node""",
                [
                    (self._problem, name, node.model_dump_json(exclude_defaults=True))
                    for name, node in new.nodes.items()
                    if node is not old.nodes.get(name)
                ],
            )
            return self._read(db, None if gone else new)

    def log(self, goal: str, outcome: AttemptOutcome, detail: str = "") -> None:
        with self._store.transaction() as db:
            db.execute(
                "INSERT INTO plan_attempts (problem, at, goal, outcome, detail) VALUES (?,?,?,?,?)",
                (self._problem, time.time(), goal, outcome, detail[:_DETAIL_CHARS]),
            )

    def attempts(self, outcome: AttemptOutcome | None = None) -> list[PlanAttempt]:
        query = """SELECT at, goal, outcome, detail FROM plan_attempts
            WHERE problem = ? AND outcome = coalesce(?, outcome) ORDER BY id"""
        with self._store.transaction(write=False) as db:
            return [PlanAttempt(*row) for row in db.execute(query, (self._problem, outcome))]

    def _read(self, db: Connection, known: Plan | None = None) -> Plan:
        query = "SELECT node FROM plan_nodes WHERE problem = ? ORDER BY rowid"
        return _plan(tuple(text for (text,) in db.execute(query, (self._problem,))), known)
