"""Simplifies the lemmas that `lift` made, once a plan is closed. Each change is only a proposal.

Such a lemma is cited with the names of its own binders as arguments.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise, takewhile

from lean_mcp.api.fixes.rehearsal import Rehearsal
from lean_mcp.api.fixes.rewrites import Rewrite, rewritten
from lean_mcp.api.tokens import Token, tokens
from lean_mcp.engine.operations.rehearsing import RehearsedRun
from lean_mcp.plans.graph import Plan
from lean_mcp.plans.nodes import Piece
from lean_mcp.plans.plan_session import last_part


def _words(text: str) -> list[Token]:
    return [token for token in tokens(text) if token.kind != "comment"]


def _citations(words: list[Token], name: str) -> Iterator[tuple[Token, Token, list[Token]]]:
    """Each use of a lemma, as the token before it, its own, and the words after it on its line."""
    for i, (before, word) in enumerate(pairwise(words), 2):
        if word.text == last_part(name) and before.text != "theorem":
            after = takewhile(lambda token: token.kind == "word" and not token.first, words[i:])
            yield before, word, list(after)


def inlined(
    plan: Plan, pieces: Mapping[str, Piece], name: str, *, searching: bool
) -> dict[str, Piece] | None:
    """The pieces with the one-line proof of a lemma in the place of each use, if it has one.

    An alias gives way to the lemma that it restates, whose arguments Lean finds if `searching`.
    """
    node, piece = plan.nodes[name], pieces[name]
    other = next((n for n in piece.needs if node.restating(n).text == piece.text), None)
    proof = piece.text.removeprefix(node.statement.text).strip().removeprefix(":=").strip()
    if not other and (searching or not piece.text.startswith(node.statement.text)):
        return None
    proof = proof[2:].strip() if re.match(r"by\s", proof) else f"exact {proof}"
    if not other and ("\n" in proof or len(_words(proof)) < len(list(tokens(proof)))):
        return None
    binders = {word.text for word in _words(node.statement.text)}
    result, uses = {}, 0
    for user, own in pieces.items():
        rewrites = []
        for before, word, arguments in _citations(_words(own.text), name):
            if before.text not in ("exact", "(") or any(a.text not in binders for a in arguments):
                return None
            stop, term = (arguments or [word])[-1].stop, before.text == "("
            if other and not searching:
                rewrites.append(Rewrite(word.start, word.stop, other))
            else:
                tactic = f"apply {other} <;> assumption" if other else proof
                start = word.start if term else before.start
                rewrites.append(Rewrite(start, stop, "by " * term + tactic))
        uses += len(rewrites)
        result[user] = own.model_copy(update={"text": rewritten(own.text, rewrites)})
    del result[name]
    return result if uses == 1 or (uses and other) else None


def without_unused(rehearsal: Rehearsal, run: RehearsedRun, body: str) -> list[Rewrite]:
    """Gives a lemma this body, and drops its unused binders along with their arguments."""
    text, place = rehearsal.source.text, rehearsal.declaration
    data, words = text.encode(), _words(text)

    def span(start: int, stop: int) -> Rewrite:
        """With the space before it."""
        return Rewrite(len(data[:start].decode().rstrip()), len(data[:stop].decode()), "")

    def name(found: Rewrite) -> str:
        return text[found.start : found.stop].strip()

    groups = [[span(*part) for part in binder] for binder in run.binders]
    binders = [name(found) for _, *names in groups for found in names]
    unused, gone, rewrites = {name for name, _ in run.unused}, set(), list[Rewrite]()
    start = len(data[: place.body].decode())
    for whole, *names in reversed(groups):
        later = (w for w in words if whole.stop <= w.start < start)
        kept = (w for w in later if not any(r.start <= w.start < r.stop for r in rewrites))
        named = {part for word in (*kept, *_words(body)) for part in word.text.split(".")}
        going = [found for found in names if name(found) in unused - named]
        gone |= {name(found) for found in going}
        if going == names:
            rewrites.append(whole)
        elif going:
            staying = " ".join(name(found) for found in names if found not in going)
            rewrites.append(Rewrite(names[0].start, names[-1].stop, staying))
    for _, word, arguments in _citations(words, place.name):
        if [argument.text for argument in arguments[: len(binders)]] != binders:
            return []
        pairs = pairwise([word, *arguments[: len(binders)]])
        rewrites += [Rewrite(a.stop, b.stop, "") for a, b in pairs if b.text in gone]
    return [*rewrites, Rewrite(start, start + len(rehearsal.body), body)] if gone else []
