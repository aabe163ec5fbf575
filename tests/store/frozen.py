"""Stores as earlier releases wrote them."""

import sqlite3
from contextlib import closing
from pathlib import Path


def thaw(path, dump="format-1.sql"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(Path(__file__).with_name(dump).read_text(encoding="utf-8"))
    return path
