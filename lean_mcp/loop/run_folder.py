"""The `--out` folder of a run: its id and lock, the names of its problems, and their solutions."""

import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson
from filelock import FileLock, Timeout

from lean_mcp.errors import LeanMcpError
from lean_mcp.loop.events import FORMAT
from lean_mcp.loop.records import FOLDER, ProblemRecord, read_record
from lean_mcp.sets import Task
from lean_mcp.system.files import write_atomically


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure to write into an error that names the path."""
    try:
        yield
    except OSError as error:
        raise LeanMcpError(f"Cannot write {path}: {error.strerror}.") from None


def _replace(path: Path, data: bytes) -> None:
    with writing(path):
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, data)


def _save(path: Path, text: str | None) -> None:
    if text is not None:
        return _replace(path, text.encode(errors="surrogateescape"))
    with writing(path):
        return path.unlink(missing_ok=True)


def by_name(tasks: Iterable[Task]) -> dict[str, Task]:
    """Names that suit any file system. An id may come again, with the same or another statement."""
    named: dict[str, Task] = {}
    taken: set[str] = set()
    for task in {(task.id, task.statement, task.targets): task for task in tasks}.values():
        name = stem = (
            re.sub(r"[^\w.-]+|^[.-]|^$", "_", task.id).encode()[:150].decode(errors="ignore")
        )
        number = 1
        while name.casefold() in taken:
            name = f"{stem}-{(number := number + 1)}"
        taken.add(name.casefold())
        named[name] = task
    return named


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def claim(self) -> Iterator[str]:
        """Keeps other runs out. It gives the run's id, which stays the same when it resumes."""
        file, lock = self.path / "run.json", FileLock(self.path / ".lock")
        with writing(self.path):
            if not file.exists() and any(self.path.glob("[!.]*")):
                raise LeanMcpError(f"{self.path} holds other files. Choose another --out.")
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                raise LeanMcpError(f"Another `lean-mcp prove` is using {self.path}.") from None
        try:
            if not file.exists():
                _replace(file, orjson.dumps({"format": FORMAT, "id": secrets.token_hex(8)}))
            with writing(self.path):
                (self.path / FOLDER).mkdir(exist_ok=True)
            try:
                run_id = bytes.fromhex(orjson.loads(file.read_bytes())["id"]).hex()
            except (OSError, ValueError, LookupError, TypeError):
                raise LeanMcpError(f"{file} is not from `lean-mcp prove`.") from None
            yield run_id
        finally:
            lock.release()

    def journal_path(self, name: str) -> Path:
        return self.path / FOLDER / f"{name}.jsonl"

    def recorded(self, name: str, task: Task) -> ProblemRecord | None:
        path = self.journal_path(name)
        record = read_record(path) if path.exists() else None
        asked = (task.statement, list(task.targets))
        if record and (record.problem.statement, record.problem.targets) != asked:
            raise LeanMcpError(
                f"{path} is about another statement than {task.id} has now. Choose another --out."
            )
        return record

    def save_solution(self, name: str, source: str | None) -> None:
        """None takes back one that no longer passes. The journal keeps its text."""
        _save(self.path / "solutions" / f"{name}.lean", source)

    def save_patch(self, name: str, patch: str, *, passed: bool) -> None:
        """The work on a folder."""
        for folder, holds in (("solutions", passed), ("unfinished", not passed)):
            _save(self.path / folder / f"{name}.patch", patch if patch and holds else None)
