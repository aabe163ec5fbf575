"""Which requests may run `exact?` or `rw?`, whose trees of lemmas a process must build first.

It goes by the text. A miss leaves the build to Lean, and a false alarm costs one build.
"""

import re
from collections.abc import Collection

from lean_mcp.engine.operations.checking import ListDeclarations
from lean_mcp.engine.operations.racing import RaceTactics
from lean_mcp.engine.operations.request import R, Request
from lean_mcp.engine.operations.searching import PrepareLibrarySearch
from lean_mcp.engine.operations.trying import TrySteps
from lean_mcp.engine.source import Source

TREE_SECONDS = 900.0

_NOT_CODE = re.compile(r'--.*|/-(?s:.*?)-/|"(?:\\.|[^"\\\n])*"')
_SEARCHES = (
    (PrepareLibrarySearch(), ("exact?", "apply?", "try?")),
    (PrepareLibrarySearch(rewrites=True), ("rw?",)),
)
# Mathlib's tactics that run `exact?`. In a file, `hint` is more often a hypothesis.
_WRAPPERS = ("hint", "observe")


def trees_needed(
    request: Request[R], source: Source, built: Collection[PrepareLibrarySearch]
) -> list[PrepareLibrarySearch]:
    """None for a submission, which has no document: its time limit covers all that it does."""
    if source.document is None or isinstance(request, PrepareLibrarySearch | ListDeclarations):
        return []
    steps = request.steps if isinstance(request, TrySteps) else ()
    if isinstance(request, RaceTactics):
        steps = [entrant.opener.tactic for entrant in request.entrants]
    texts = [source.text, *steps, *("exact?" for step in steps if step.startswith(_WRAPPERS))]
    return [
        tree
        for tree, tactics in _SEARCHES
        if tree not in built and any("?" in text and has_tactic(text, tactics) for text in texts)
    ]


def has_tactic(text: str, tactics: tuple[str, ...]) -> bool:
    if not (present := [tactic for tactic in tactics if tactic in text]):
        return False
    code = _NOT_CODE.sub(" ", text)
    # A name such as `getEntry?` ends like a tactic.
    return any(re.search(rf"(?<![\w.]){re.escape(tactic)}", code) for tactic in present)
