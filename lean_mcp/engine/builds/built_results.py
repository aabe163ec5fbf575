"""The results of a module that Lake has built, from its trace and its compiled file."""

from collections import defaultdict
from collections.abc import Container, Sequence

from msgspec import structs

from lean_mcp.engine.builds.compiled import Compiled
from lean_mcp.engine.operations.building import CompiledSorry
from lean_mcp.engine.operations.checking import Checked
from lean_mcp.engine.results import CommandResult, Note, SorryGoal

_ELSEWHERE = ("#exit", "include_str", "bv_check")
"""We fail a text that stops early, and read again the files that a text reads."""
_SILENCERS = ("warn.sorry", "#guard_msgs")


def quoted_words(text: str) -> frozenset[str]:
    """What a macro of this text might write in another file to hide a `sorry` from Lake."""
    return frozenset(word for word in ("example", *_SILENCERS) if "`(" in text and word in text)


def shows_all(
    compiled: Compiled, sorries: Sequence[CompiledSorry], silenced: bool, quoted: Container[str]
) -> bool:
    """Whether the build has all that a check would report. An `example` leaves nothing in it.

    `silenced` says that the lakefile turns off the warning about `sorry`. `quoted` has the
    `quoted_words` of the project's modules that it imports.
    """
    text, notes = compiled.module.text, compiled.notes
    if notes is None or any(word in text for word in _ELSEWHERE):
        return False
    silenced |= any(word in text or word in quoted for word in _SILENCERS)
    if silenced and ("example" in text or "example" in quoted):
        return False
    warnings = sum(map(_about_sorry, notes))
    # One warning can stand for several constants, so the count alone could miss an `example`.
    return not (warnings and "example" in text) and warnings <= len({s.name for s in sorries})


def built_results(compiled: Compiled, sorries: Sequence[CompiledSorry] = ()) -> Checked:
    """Its `sorries` have no goals."""
    places: dict[str, set[tuple[int, int]]] = defaultdict(set)
    for found in sorries:
        places[found.name].add((found.line, found.column))
    notes = [structs.replace(note, sorry=_about_sorry(note)) for note in compiled.notes or ()]
    commands = [CommandResult(note.line, "", [note], sorry=False) for note in notes]
    for name, spots in places.items():
        written = [SorryGoal(line, column, "") for line, column in sorted(spots) if line]
        commands.append(CommandResult(written[0].line if written else 1, name, [], True, written))
    return Checked([], commands, None)


def _about_sorry(note: Note) -> bool:
    """Lake keeps only the text of a message. A wrong yes just sends the file to a worker."""
    return note.severity == "warning" and ("sorry" in note.text or "declaration uses" in note.text)
