"""No two modules or public classes share a name, unless they are the same idea."""

import re
from collections import defaultdict
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "lean_mcp"
# A module of the first folder may be named for the one of the second that it implements or runs.
SAME_IDEA = [
    ("engine/fallback", "engine/operations"),
    ("engine/fallback", "engine"),
    ("problems", "engine/operations"),
    ("cli", "api"),
]


def test_a_name_means_one_thing():
    places = defaultdict(list)
    for file in PACKAGE.rglob("[!_]*.py"):
        folder = file.parent.relative_to(PACKAGE).as_posix()
        classes = re.findall(r"^class ([A-Z]\w*)", file.read_text(encoding="utf-8"), re.MULTILINE)
        for name in (file.name, *classes):
            places[name].append(folder)
    allowed = [sorted(pair) for pair in SAME_IDEA]
    assert not {
        name: folders
        for name, folders in places.items()
        if len(folders) > 1 and not (name.endswith(".py") and sorted(folders) in allowed)
    }
