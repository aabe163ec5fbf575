"""Appends a problem's events to its journal. `events.py` says what they hold.

Each event reaches the system before the loop acts on it, so a kill loses none.
"""

import json
import os
import time

from lean_mcp.loop.events import Begun, Event
from lean_mcp.loop.records import ProblemRecord
from lean_mcp.loop.run_folder import RunFolder, writing
from lean_mcp.sets import Task


class Journal:
    """One problem's record, which grows on disk and in memory alike. It keeps the clock too."""

    def __init__(self, folder: RunFolder, name: str, task: Task) -> None:
        self._path = folder.journal_path(name)
        record = folder.recorded(name, task)
        begun = Begun(
            id=task.id,
            statement=task.statement,
            targets=list(task.targets),
            informal=task.informal,
            folder=task.folder,
        )
        self.record = record or ProblemRecord(begun)
        self._origin = time.monotonic() - self.record.seconds
        with writing(self._path):
            if self._path.exists():
                os.truncate(self._path, self._path.read_bytes().rfind(b"\n") + 1)
        if record is None:
            self.add(begun)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._origin

    def add(self, event: Event) -> None:
        event = event.model_copy(update={"elapsed": round(self.seconds, 3)})
        # A model can send half a surrogate pair, which is not text.
        text = json.dumps(event.model_dump(), ensure_ascii=False)
        with writing(self._path), self._path.open("ab") as file:
            file.write(text.encode(errors="replace") + b"\n")
        self.record.add(event)
