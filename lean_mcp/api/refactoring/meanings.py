"""Whether a command means after a change what it meant before."""

from collections import defaultdict
from collections.abc import Callable

from lean_mcp.api.refactoring.project_files import LeanFile
from lean_mcp.api.refactoring.text_edits import line_of
from lean_mcp.engine.operations.refactoring import CommandNames, NameUse
from lean_mcp.project.header import name_parts

Parts = tuple[str, ...]
"""The components of a name."""

LOCAL: Parts = ()
"""The meaning of any local variable."""

_MOST_CHARS = 600


def meaning(mention: NameUse) -> Parts:
    return name_parts(mention.name)


def meanings(command: CommandNames) -> dict[int, set[Parts]]:
    """By where each name stops. A tactic that runs on several goals can give it several."""
    found: dict[int, set[Parts]] = defaultdict(set)
    for mention in command.mentions or ():
        if mention.kind != "unknown":
            found[mention.stop].add(meaning(mention))
    return dict(found)


def is_under(name: Parts, prefix: Parts) -> bool:
    return name[: len(prefix)] == prefix


def same_meaning(expected: set[Parts], found: set[Parts]) -> bool:
    return expected - {LOCAL} == found - {LOCAL}


def captured(file: LeanFile, start: int, expected: set[Parts], found: set[Parts]) -> str:
    """`start` is in the file's present text."""

    def told(names: set[Parts]) -> str:
        constants = " or ".join(sorted(f"`{'.'.join(name)}`" for name in names if name))
        return constants or ("a local variable" if names else "nothing")

    place = f"{file.name}:{line_of(file.data, start)}"
    return f"at {place}, a name would mean {told(found)} and not {told(expected)}."


def changed_mention(
    file: LeanFile, before: CommandNames, after: CommandNames, moved: Callable[[int], int]
) -> str | None:
    """For a command whose names stay. `moved` gives the new place of the end of one."""
    now = meanings(after)
    for stop, expected in meanings(before).items() if after.mentions is not None else ():
        if not same_meaning(expected, found := now.get(moved(stop), set())):
            return captured(file, stop, expected, found)
    return None


def new_error(name: str, before: CommandNames | None, after: CommandNames) -> str | None:
    """`name` is that of the file that has `after`."""
    known = before.errors if before else []
    if len(after.errors) <= len(known):
        return None
    note = next((n for n in after.errors if all(n.text != k.text for k in known)), after.errors[0])
    return would_fail(name, note.line, note.text)


def would_fail(name: str, line: int, message: str) -> str:
    return f"{name}:{line} would get this error:\n{message[:_MOST_CHARS]}"


def changed_declaration(file: LeanFile, before: CommandNames, after: CommandNames) -> str | None:
    if before.fingerprint == after.fingerprint and (before.errors or before.sorry >= after.sorry):
        return None
    return other_meaning(f"{before.title} at {file.name}:{line_of(file.data, before.first)}")


def other_meaning(what: str) -> str:
    return f"{what} would still compile, but its statement or definition would mean something else."
