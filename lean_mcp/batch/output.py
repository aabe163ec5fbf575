"""The file of results: one JSON line a row, and all that is needed to resume.

A result is appended as soon as it is known. Each line names the input and the judge's environment
by their hashes, and a file with any other line is refused untouched. Two things are dropped on
resuming: half a line at the end, and faults, whose rows are judged again. So are the results
of another version of the judge, once the file has been copied.

While Lean has not finished reading some row, neither the input nor its imports are all known. Each
line then also has hashes of its own row and of that row's imports, by which a later run knows it.
"""

import filecmp
import shutil
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import orjson
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from lean_mcp.api.backup import backup_path
from lean_mcp.batch.environment import Environment, digest, limited_to
from lean_mcp.batch.row_store import RowStore
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems.rows import LAYERS, Result, Word
from lean_mcp.store.receipt import judge_version
from lean_mcp.system.files import atomic_write
from lean_mcp.system.locks import lock_for

Done = Callable[[int, str, Result], None]
"""Takes a row's number, id and result."""

FORMAT = 1
_START = b'{"row":'
_LONGEST_LINE = 64 << 20


class _Line(BaseModel):
    row: int
    id: str
    verdict: Word
    compiles: bool | None
    same_statement: bool | None
    legal: bool | None
    input: str
    environment: str
    judge: str = ""
    row_input: str = ""
    row_environment: str = ""
    format: int


def _layers(result: Result | _Line) -> int:
    return sum(bool(getattr(result, layer)) for layer in LAYERS)


def _encoded(fields: dict[str, object]) -> bytes:
    return orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)


@contextmanager
def claimed(path: Path, cache_dir: Path) -> Iterator[None]:
    """Keeps a second batch away from the file."""
    if path.exists() and not path.is_file():
        raise LeanMcpError(f"{path} is not a regular file, and a batch resumes from its output.")
    try:
        held = FileLock(lock_for(cache_dir, path)).acquire(blocking=False)
    except Timeout:
        raise LeanMcpError(f"Another batch is writing {path}.") from None
    with held:
        yield


@dataclass
class Output:
    path: Path
    store: RowStore
    environment: str
    parts: Environment = field(default_factory=dict)
    """What `environment` is the hash of."""
    _outdated: bool = False

    def resume(self) -> Path | None:
        """Takes in the results of earlier runs. Gives the copy, if it had another judge's."""
        if self.path.exists():
            with self.path.open("rb") as file:
                for number, text in enumerate(iter(lambda: file.readline(_LONGEST_LINE), b""), 1):
                    self._take(number, text.removeprefix(BOM_UTF8))
        copy = self._copy() if self._outdated else None
        self.rewrite()
        return copy

    def add(self, number: int, id: str, result: Result) -> None:
        marks = {**self._marks(number), "judge": judge_version()}
        line = _encoded({"row": number, "id": id, **result.as_json(), **marks, "format": FORMAT})
        if self.store.record(number, result.verdict, _layers(result), line):
            with self.path.open("ab") as file:
                file.write(line)

    def rewrite(self) -> None:
        """Replaces the file in one step, with its rows in the order of the input."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.open("ab").close()  # A read-only file is not to be replaced.
        with atomic_write(self.path) as file:
            file.writelines(self.store.lines())

    def _marks(self, number: int) -> dict[str, str]:
        marks = {"input": self.store.digest, "environment": self.environment}
        if self.store.faults:
            marks["row_input"] = self.store.row_digest(number)
            marks["row_environment"] = self._row_environment(number)
        return marks

    def _row_environment(self, number: int) -> str:
        return digest(limited_to(self.parts, self.store.row_modules(number)))

    def _copy(self) -> Path:
        copy = backup_path(self.path, lambda old: filecmp.cmp(old, self.path, shallow=False))
        return Path(shutil.copy(self.path, copy))

    def _take(self, number: int, text: bytes) -> None:
        try:
            line = _Line.model_validate_json(text)
        except ValidationError as error:
            torn = not text.endswith(b"\n") and error.errors()[0]["type"] == "json_invalid"
            if (torn and _START.startswith(text[: len(_START)])) or not text.strip(b" \r\n\0"):
                return
            raise self._refusal(f"line {number} is not a result of lean-mcp batch") from None
        if line.format > FORMAT:
            raise self._refusal("it is from a later lean-mcp")
        if not self._is_about_input(line):
            if self.store.faults:
                raise LeanMcpError(
                    f"Cannot tell whether {self.path} holds the results of this input, since Lean "
                    f"did not finish reading row {min(self.store.faults)}. Try a larger --timeout."
                )
            raise self._refusal("it holds the results of another input, or the input has changed")
        if line.verdict == "FAULT":
            return
        if line.judge != judge_version():
            self._outdated = True
            return
        same = line.environment == self.environment
        if not same and line.row_environment != self._row_environment(line.row):
            raise self._refusal(
                "it was judged with another Lean, other libraries or another policy"
            )
        if line.row_input:
            fields = {k: v for k, v in orjson.loads(text).items() if not k.startswith("row_")}
            text = _encoded(fields | self._marks(line.row))
        self.store.record(line.row, line.verdict, _layers(line), text.rstrip() + b"\n")

    def _is_about_input(self, line: _Line) -> bool:
        if not 0 < line.row <= self.store.count:
            return False
        if line.input == self.store.digest or not line.row_input:
            return line.input == self.store.digest
        return line.verdict == "FAULT" or line.row_input == self.store.row_digest(line.row)

    def _refusal(self, why: str) -> LeanMcpError:
        return LeanMcpError(f"Cannot resume from {self.path}: {why}. Name another file with --out.")
