"""The operations about names, with the worker's replies."""

from lean_mcp.engine.fallback.structure import Structure
from lean_mcp.engine.fallback.view import Mention, ServerView
from lean_mcp.engine.operations.naming import FindUses, LookUp, Symbol, Symbols, Uses
from lean_mcp.project.header import name_parts

# A command that does nothing. It keeps a question from continuing the command before it.
FENCE = "\n/-! -/\n"


def quoted(name: str) -> str:
    """As Lean code that is this name and nothing else."""
    parts = (part.replace("»", "").replace("\n", " ") for part in name_parts(name))
    return ".".join(f"«{part}»" for part in parts)


async def hover(view: ServerView, offset: int) -> tuple[str, str | None] | None:
    """The signature and the docstring."""
    if not (found := await view.ask_at("textDocument/hover", offset)):
        return None
    parts = found["contents"]["value"].split("\n***\n")
    start, stop = view.extent(found["range"])
    signature = " ".join(view.text[start:stop].split()[:1])
    if parts[0].startswith("```lean\n"):
        signature = " ".join(parts.pop(0).removeprefix("```lean").removesuffix("```").split())
    doc = "\n***\n".join(part for part in parts if not part.startswith("*import "))
    return signature, doc.strip() or None


async def asked(
    view: ServerView, context: str, name: str, more: str = ""
) -> tuple[ServerView, Mention | None]:
    """What a name means at the end of `context`, and the view in which that was asked."""
    question = f"{context}{FENCE}#check "
    view = await ServerView.of(view.server, question + quoted(name) + more)
    whole = (len(question), len(question + quoted(name)))
    return view, next((m for m in view.mentions if (m.start, m.stop) == whole), None)


async def _constant(view: ServerView, context: str, name: str, show: str | None) -> list[Symbol]:
    axioms = f"\n#print axioms {quoted(name)}" if show == "axioms" else ""
    view, mention = await asked(view, context, name, axioms)
    if mention is None or not (shown := await hover(view, mention.start)):
        return []
    links = await view.ask_at("textDocument/definition", mention.start)
    lines = None
    for link in links[:1]:
        span, head = link["targetRange"], link["targetSelectionRange"]
        lines = (span["start"]["line"] + 1, head["start"]["line"] + 1, span["end"]["line"] + 1)
    own = any(m.defines and m.module == mention.module for m in view.mentions)
    rests_on = view.axioms(len(view.lines)) if axioms else None
    return [Symbol(*shown, mention.name, None if own else mention.module, lines, rests_on)]


async def lookup(view: ServerView, request: LookUp) -> Symbols:
    line, show, context = request.line, request.show, view.text
    if line:
        context = context[: (await Structure.of(view)).bounds(line)[1]]
    if (name := request.name) is None:
        offset = view.at(line or 1, request.column or 1)
        mention = next((m for m in view.mentions if m.start <= offset <= m.stop), None)
        if mention is None:
            shown = await hover(view, offset)
            return Symbols([Symbol(*shown)] if shown else [])
        return Symbols(await _constant(view, view.text, f"_root_.{mention.name}", show))
    wanted = name_parts(name)
    own = [m for m in view.mentions if m.defines and m.start < len(context)]
    if found := await _constant(view, context, name, show):
        return Symbols(found)
    for full in dict.fromkeys(m.name for m in own if name_parts(m.name)[-len(wanted) :] == wanted):
        found += await _constant(view, context, f"_root_.{full}", show)
    return Symbols(found)


def uses(view: ServerView, request: FindUses) -> Uses:
    found = (m for m in view.mentions if m.name == request.name and not m.defines)
    return Uses([view.place(mention.start)[0] for mention in found])
