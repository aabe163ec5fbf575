"""`lean_notes`: a problem's memory between sessions. It is small, as every resume pays for it."""

from lean_mcp.api.workspace import Workspace
from lean_mcp.engine.activity import activity
from lean_mcp.errors import LeanMcpError
from lean_mcp.problems import statements

MAX_NOTES_BYTES = 3000


async def notes(
    ws: Workspace, problem: str, *, add: str | None = None, replace: str | None = None
) -> str:
    """The notes after the change. A change that would pass the limit is refused whole."""
    if add is not None and replace is not None:
        raise LeanMcpError("Give `add` or `replace`, not both.")
    if not ws.store.is_folder(ws.accept(problem, "The name")):
        await statements.find(ws, problem)
    given = ws.accept(add or replace or "", "The note").strip()
    store = ws.store
    if writes := bool(given) or replace is not None:
        await activity().attended()
    with store.transaction(write=writes) as db:
        old = store.notes(problem)
        if replace is None and (not given or f"\n{given}\n" in f"\n{old}\n"):
            return old
        new = given if replace is not None else f"{old}\n{given}".lstrip()
        if (size := len(new.encode())) > MAX_NOTES_BYTES:
            raise LeanMcpError(
                f"Nothing changed: the notes would be {size} bytes, and {MAX_NOTES_BYTES} is the "
                "limit. Condense them with `replace`."
            )
        db.execute("INSERT OR REPLACE INTO notes (problem, text) VALUES (?, ?)", (problem, new))
    return new
