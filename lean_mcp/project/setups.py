"""Remembers what Lake said about a header, for as long as nothing that it rests on changes.

An answer is shared by all files of one library that import the same modules from outside the
toolchain. It rests on the sources of every module that they reach outside Mathlib, on the built
files of the direct imports, and on the inputs of other targets. These are checked on every call.
"""

import hashlib
import time
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from anyio.to_thread import run_sync
from cachetools import LRUCache

from lean_mcp.project import mathlib
from lean_mcp.project.header import Header, Import, module_files, module_name
from lean_mcp.project.lake import Lake, LakeAnswer, Setup
from lean_mcp.project.lakefile import Options
from lean_mcp.project.lakelog import ImportFailure, ImportsFailed
from lean_mcp.project.layout import Layout
from lean_mcp.project.manifest import LAKEFILES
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
class _Known:
    module: str
    options: Options
    answer: LakeAnswer
    stamp: str
    newest: int
    sources: Stamps
    outputs: Stamps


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

    async def ask(self, question: Question, progress: Progress) -> Setup:
        layout = self._layout
        self._require(question, built=False)
        while True:
            start = time.time_ns()
            answer = await self._lake.setup_file(layout, question.path, question.imports, progress)
            # Thousands of imports take tenths of a second here and below.
            sources = await run_sync(Stamps, self._editable_sources(answer))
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
        stamp, newest = await run_sync(_stamp, layout, answer, [*libraries, *map(str, oleans)])
        known = _Known(
            NO_MODULE if answer.name == "_unknown" else answer.name,
            options,
            answer.model_copy(update={"importArts": {}}),
            stamp,
            newest,
            sources,
            output_stamps,
        )
        self._known[question.key] = known
        return self._setup(question, known)

    def _setup(self, question: Question, known: _Known) -> Setup:
        return Setup(
            question.module or known.module,
            known.options,
            self._layout.lean_path,
            known.answer.plugins,
            known.answer.dynlibs,
            known.stamp,
            known.newest,
        )

    def _editable_sources(self, answer: LakeAnswer) -> Iterator[Path]:
        """A clone of Mathlib and its packages are left out: they are downloaded, never built."""
        layout = self._layout
        downloaded = mathlib.packages_of(layout.root, layout.packages)
        fixed = [p.folder for p in layout.packages if p.fetched and p.entry.name in downloaded]
        folders = [d for d in layout.package_sources if not any(map(d.is_relative_to, fixed))]
        for module in answer.importArts:
            yield from module_files(folders, module, ".lean")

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


def _stamp(layout: Layout, answer: LakeAnswer, more: list[str]) -> tuple[str, int]:
    """A hash of the sizes and times of all the built files that the answer rests on, and the
    latest of those times."""
    digest = hashlib.sha256(repr((layout.toolchain, layout.lean_path)).encode())
    newest = 0
    for file in sorted({*_artifacts(answer), *more}):
        digest.update(repr((file, found := signature(file))).encode())
        newest = max(newest, found[0] if found else 0)
    return digest.hexdigest()[:20], newest


def _artifacts(answer: LakeAnswer) -> Iterator[str]:
    for groups in answer.importArts.values():
        for group in groups:
            yield from [group] if isinstance(group, str) else group
