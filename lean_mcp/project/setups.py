"""Remembers what Lake said about a header, for as long as nothing that it rests on changes.

An answer is shared by all files of one library that import the same modules from outside the
toolchain. It rests on the sources of every module that they reach outside Mathlib, on the built
files of the direct imports, and on the inputs of other targets. These are checked on every call.
The next server takes an answer over if no source or built file of any of those modules has changed.
"""

import hashlib
import os
import time
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from anyio.to_thread import run_sync
from cachetools import LRUCache

from lean_mcp.project import mathlib
from lean_mcp.project.header import Header, Import, module_files, module_name, name_parts
from lean_mcp.project.lake import Lake, LakeAnswer, Setup
from lean_mcp.project.lakefile import Options
from lean_mcp.project.lakelog import ImportFailure, ImportsFailed
from lean_mcp.project.layout import Layout
from lean_mcp.project.manifest import LAKEFILES
from lean_mcp.project.startup_records import Records
from lean_mcp.project.toolchain import Progress
from lean_mcp.system.stamps import Stamps, signature

NO_MODULE = "_stdin"
_MAX_ANSWERS = 512


@dataclass(frozen=True)
class Question:
    key: Hashable
    path: Path | None  # None when the file gets what any snippet gets.
    imports: tuple[Import, ...]
    owner: int | None
    module: str | None  # None when only Lake can tell.


@dataclass(frozen=True)
class _Said:
    module: str
    options: Options
    plugins: list[Any]
    dynlibs: list[str]
    stamp: str
    newest: int


@dataclass(frozen=True)
class _Known:
    said: _Said
    sources: Stamps
    outputs: Stamps


@dataclass(frozen=True)
class _Recorded:
    said: _Said
    sources: list[str]
    outputs: list[str]
    built: list[str]
    """The files of the answer's own stamp."""
    all_sources: list[str]
    sources_stamp: str


class Setups:
    """Valid for one `Layout`."""

    def __init__(self, lake: Lake, layout: Layout) -> None:
        self._lake = lake
        self._layout = layout
        self._known: LRUCache[Hashable, _Known] = LRUCache(_MAX_ANSWERS)
        self._in_toolchain = lru_cache(4096)(layout.in_toolchain)
        self._is_own = lru_cache(4096)(layout.is_own)

    def in_toolchain(self, module: str) -> bool:
        return self._in_toolchain(module)

    def question(self, header: Header, path: Path | None) -> Question:
        imports = tuple(i for i in header.imports if not self._in_toolchain(i.module))
        lakefile = self._layout.lakefile
        if path is None or lakefile is None:
            return Question((imports, None), None, imports, None, NO_MODULE)
        owners = lakefile.owners(path)
        if len(owners) > 1 or path.name in LAKEFILES or not self._is_own(path.parent):
            return Question((imports, path), path, imports, owners[-1][0] if owners else None, None)
        if not owners:
            return Question((imports, None), None, imports, None, NO_MODULE)
        owner, parts = owners[0]
        # Lake knows a file by its path only if it exists.
        key = (imports, owner, path.exists())
        return Question(key, path, imports, owner, module_name(parts))

    def cached(self, question: Question) -> Setup | None:
        known = self._known.get(question.key)
        if known and known.sources.current() and known.outputs.current():
            return self._setup(question, known)
        return None

    def forget(self, question: Question) -> None:
        self._known.pop(question.key, None)
        if records := self._layout.records:
            records.drop(question.key)

    async def recall(self, question: Question) -> None:
        """Takes over what Lake has told an earlier server, if that stands."""
        if question.key not in self._known:
            known = await run_sync(self._read, question)
            if known and question.key not in self._known:
                self._known[question.key] = known

    async def ask(self, question: Question, progress: Progress) -> Setup:
        layout = self._layout
        self._require(question, built=False)
        while True:
            start = time.time_ns()
            answer = await self._lake.setup_file(layout, question.path, question.imports, progress)
            # Thousands of imports take tenths of a second here and below.
            editable = await run_sync(self._sources, answer, self._editable_folders())
            sources = await run_sync(Stamps, editable)
            # Lake may have read a source just before it was saved again.
            if not sources.changed_between(start, time.time_ns()):
                break
        self._require(question, built=True)
        options = answer.options
        if layout.lakefile and (question.module or question.owner is not None):
            options = layout.lakefile.build_options(options, question.owner)
            answer.plugins += layout.lakefile.libraries("--plugin", question.owner)
            answer.dynlibs += layout.lakefile.libraries("--load-dynlib", question.owner)
        libraries = [p if isinstance(p, str) else p["path"] for p in answer.plugins]
        libraries += answer.dynlibs
        oleans = [layout.olean_of(i.module) or "" for i in question.imports]
        outputs = [*oleans, *libraries, *self._lake.other_inputs(layout, answer)]
        # These come first, so that a build between the two makes the answer stale.
        output_stamps = await run_sync(Stamps, outputs)
        built = await run_sync(lambda: sorted({*_artifacts(answer), *libraries, *map(str, oleans)}))
        stamp, newest = await run_sync(_stamp, layout, built)
        module = NO_MODULE if answer.name == "_unknown" else answer.name
        said = _Said(module, options, answer.plugins, answer.dynlibs, stamp, newest)
        known = self._known[question.key] = _Known(said, sources, output_stamps)

        def record(records: Records) -> None:
            every = self._sources(answer, layout.package_sources)
            stamp, changed = _stamp(layout, every)
            if changed < start and sources.current() and output_stamps.current():
                kept = _Recorded(said, editable, [*map(str, outputs)], built, every, stamp)
                records.write(question.key, kept)

        if layout.records and not libraries:
            await run_sync(record, layout.records)
        return self._setup(question, known)

    def _read(self, question: Question) -> _Known | None:
        layout = self._layout
        if not (kept := layout.records and layout.records.read(question.key, _Recorded)):
            return None
        known = _Known(kept.said, Stamps(kept.sources), Stamps(kept.outputs))
        if _stamp(layout, kept.all_sources)[0] != kept.sources_stamp:
            return None
        return known if _stamp(layout, kept.built)[0] == kept.said.stamp else None

    def _setup(self, question: Question, known: _Known) -> Setup:
        said = known.said
        return Setup(
            question.module or said.module,
            said.options,
            self._layout.lean_path,
            said.plugins,
            said.dynlibs,
            said.stamp,
            said.newest,
        )

    def _editable_folders(self) -> list[Path]:
        """A clone of Mathlib and its packages are left out: they are downloaded, never built."""
        layout = self._layout
        downloaded = mathlib.packages_of(layout.root, layout.packages)
        fixed = [p.folder for p in layout.packages if p.fetched and p.entry.name in downloaded]
        return [d for d in layout.package_sources if not any(map(d.is_relative_to, fixed))]

    @staticmethod
    def _sources(answer: LakeAnswer, folders: Sequence[Path]) -> list[str]:
        """Those of all the modules that it reaches. Few folders have any one top-level name."""

        @cache
        def having(top: str) -> list[Path]:
            return [
                d for d in folders if any(os.path.lexists(f"{d}/{top}{e}") for e in ("", ".lean"))
            ]

        names = ((module, name_parts(module)[0]) for module in answer.importArts)
        return [str(f) for module, top in names for f in module_files(having(top), module, ".lean")]

    def _require(self, question: Question, *, built: bool) -> None:
        layout = self._layout
        errors = []
        for module in dict.fromkeys(i.module for i in question.imports):
            if layout.olean_of(module):
                continue
            source = layout.source_of(module)
            if source is None:
                errors.append(
                    f"unknown module {module}: it is not in the project ({layout.root}), "
                    f"its dependencies or Lean {layout.toolchain.version}"
                )
            elif built:
                errors.append(
                    f"cannot import {module}: {layout.display(source)} is in no library, so Lake "
                    "does not build it. Add a lean_lib for it to the lakefile."
                )
        if errors:
            raise ImportsFailed([ImportFailure(None, 1, 1, error) for error in errors])


def _stamp(layout: Layout, files: list[str]) -> tuple[str, int]:
    """A hash of the sizes and times of these files, and the latest of those times."""
    digest = hashlib.sha256(repr((layout.toolchain, layout.lean_path)).encode())
    newest = 0
    for file in files:
        digest.update(repr((file, found := signature(file))).encode())
        newest = max(newest, found[0] if found else 0)
    return digest.hexdigest()[:20], newest


def _artifacts(answer: LakeAnswer) -> Iterator[str]:
    for groups in answer.importArts.values():
        for group in groups:
            yield from [group] if isinstance(group, str) else group
