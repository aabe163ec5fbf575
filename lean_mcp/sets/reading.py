"""Finds the format of a file or folder, and streams its tasks."""

import os
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.operations.request import WorkerFailure
from lean_mcp.engine.results import Stopped, Unsupported
from lean_mcp.engine.source import normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.sets import conjectures, putnam
from lean_mcp.sets.fields import RowFields, id_of
from lean_mcp.sets.leandojo import dojo_task
from lean_mcp.sets.row_files import records, row_files
from lean_mcp.sets.task import BadRow, Task

FAULTS = (Stopped, WorkerFailure, Unsupported)
"""The errors of reading that say nothing about the row."""


async def read(ws: Workspace, path: Path) -> AsyncIterator[Task | BadRow]:
    """The same input gives the same order. Raises `LeanMcpError` if `path` cannot be read at all.

    A folder means its Lean files that hold a `sorry`; or, if it has no Lean, its files of rows.
    Only formal-conjectures and LeanDojo need Lean to be read.
    """
    if not path.exists():
        raise LeanMcpError(f"There is no file or folder {path}.")
    files = _files(path) if path.is_dir() else [path]
    stems = Counter(file.stem for file in files)
    for file in files:
        name = file.stem if stems[file.stem] == 1 else str(file.relative_to(path).with_suffix(""))
        if file.suffix.lower() != ".lean":
            async for row in _rows(ws, file, f"{name}:" if file != path else ""):
                yield row
            continue
        try:
            tasks = await _lean_file(ws, file, name, named=file == path)
        except LeanMcpError as error:
            yield BadRow(file, 1, str(error), name, isinstance(error, FAULTS))
        else:
            for task in tasks:
                yield task


async def from_row(ws: Workspace, value: object, default_id: str = "") -> Task:
    """Raises `LeanMcpError`."""
    row = RowFields.parse(value)
    if row.file_path and row.full_name and not (row.statement or row.formal_statement):
        task = await dojo_task(ws, row.file_path, row.full_name)
        named = row.model_copy(update={"statement": task.statement, "targets": task.targets})
        return replace(named.task(default_id), context=task.context)
    task = row.task(default_id)
    has_answer = conjectures.has_answer(task.statement)
    return await conjectures.with_holes(ws, task) if has_answer else task


def _files(folder: Path) -> list[Path]:
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += (Path(parent, name) for name in names if not name.startswith("."))
    if files := [file for file in found if file.suffix.lower() == ".lean"] or row_files(found):
        return sorted(files)
    raise LeanMcpError(f"{folder} has no Lean, JSON, Parquet, CSV or TSV file.")


async def _rows(ws: Workspace, file: Path, prefix: str) -> AsyncIterator[Task | BadRow]:
    for number, record in enumerate(records(file, ws.settings.max_request_bytes), 1):
        if isinstance(record, BadRow):
            yield record
            continue
        line, value = record
        try:
            task = await from_row(ws, value, f"{prefix}{number}")
        except LeanMcpError as error:
            yield BadRow(file, line, str(error), id_of(value), isinstance(error, FAULTS))
        else:
            yield replace(task, path=file, line=line)


async def _lean_file(ws: Workspace, file: Path, name: str, named: bool) -> list[Task | BadRow]:
    statement, answers = putnam.split(normalise(ws.read(file)).removeprefix("\ufeff"))
    if not named and "sorry" not in statement:
        return []
    root, real = ws.project.root, file.resolve()
    context = str(real.relative_to(root)) if real.is_relative_to(root) else None
    task = Task(name, statement, (), answers, putnam.informal(file), context=context, path=file)
    if conjectures.is_published_file(statement):
        return await conjectures.tasks(ws, task, file)
    return [await conjectures.with_holes(ws, task) if conjectures.has_answer(statement) else task]
