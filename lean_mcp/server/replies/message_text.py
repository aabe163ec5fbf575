"""Lean's messages, as an agent reads them. A wording that is not known here is left as it is."""

import re
from difflib import SequenceMatcher

# What follows these is advice to silence a linter, or pages that an editor shows folded.
_TAILS = ("\n\nNote: This linter can be disabled", "\n[grind] Goal diagnostics")

# The starts of paragraphs that are the same whatever the proof is.
_STOCK = (
    "Hint: Additional diagnostic information may be available",
    "Hint: Type class instance resolution failures can be inspected",
    "Hint: Adding type annotations and supplying implicit arguments",
    "Hint: Omit it from the simp argument list",
    "Hint: The binding can be removed",
    "Hint: Additional symmetry lemmas can be registered",
    "Note: Extensionality theorems can be registered",
    "Hint: Add the `[refl]` attribute",
    "Hint: Reflexivity tactics can only be used",
    "Hint: Use `set_option trace.split.failure true`",
    "Hint: You can disable a simp theorem",
    "Hint: Examples of valid sorts include",
    "Note: Use `set_option maxHeartbeats <num>`",
    "Note: Use `set_option synthInstance.maxHeartbeats <num>`",
    "Note: It is not possible to treat",
    "Note: All parameter types and holes",
    "Note: Because this declaration's type has been explicitly provided",
    "Note: Scopes are introduced using",
    "Explanation: The rewrite tactic rewrites",
    "Possible solutions: use rewrite's 'occs'",
    "Note that `ring` works primarily in",
)
_ADVICE = re.compile(rf"\n *\n *(?:{'|'.join(map(re.escape, _STOCK))}).*(?:\n +\S.*)*")
_SENTENCES = (
    "\nuse `set_option maxRecDepth <num>` to increase limit",
    "\nuse `set_option diagnostics true` to get diagnostic information",
    " This is usually caused by unfolding of semireducible definitions in prior tactic steps. Use "
    "`set_option linter.tacticCheckInstances true` to investigate the source of the issue.",
)
# These add nothing to the goal that the message has.
_TARGET = re.compile(r"\nin the target expression((?:\n  .*)+)")
_LAST_WORD = re.compile(r"(\n⊢ False)\nfailed\s*\Z")
_LONG_LIST = re.compile(r"((?:\n  • `[^\n]*`){5})((?:\n  • `[^\n]*`){2,})")

_BLOCK = r"((?:\n  .*)+)"
_COMPARED = re.compile(
    rf"(?:has type|could not unify .*|[Tt]he left-hand side){_BLOCK}\n"
    rf"(?:but is expected to have type|with the goal|is not definitionally equal to .*){_BLOCK}"
)
_TOKEN = re.compile(r"\??[\w'✝!?]+(?:\.[\w'✝!?]+)*|\S")
_WORTH_COMPARING = 40
_MOST_TOKENS = 600
_MOST_DIFFERENCES = 3


def trimmed(message: str) -> str:
    """A message, without what only makes sense in an editor."""
    for tail in _TAILS:
        message = message.partition(tail)[0]
    return message.replace("[apply] ", "")


def without_advice(message: str) -> str:
    """A message, `trimmed` and without the advice that holds no fact about the text."""
    message = _ADVICE.sub("", trimmed(message))
    for sentence in _SENTENCES:
        message = message.replace(sentence, "")
    message = _LAST_WORD.sub(r"\1", message)
    target, goal = _TARGET.search(message), message.rpartition("\n⊢")[2]
    if target and target[1].split() == goal.split():
        message = message.replace(target[0], "")
    # A heading and one short term fit on a line.
    message = re.sub(r"\A(.*:)\n  (.{1,60})\Z", r"\1 \2", message.rstrip())
    return _LONG_LIST.sub(lambda found: f"{found[1]}\n  and {found[2].count('•')} more", message)


def difference_text(message: str) -> str:
    """Where the two terms of a mismatch differ. Empty if they are short, or mostly differ."""
    if not (found := _COMPARED.search(message)):
        return ""
    texts = [" ".join(block.split()) for block in found.groups()]
    tokens = [list(_TOKEN.finditer(text)) for text in texts]
    if max(map(len, texts)) < _WORTH_COMPARING or max(map(len, tokens)) > _MOST_TOKENS:
        return ""
    given, wanted = ([token[0] for token in side] for side in tokens)
    spans: list[tuple[int, int, int, int]] = []
    for tag, a, b, c, d in SequenceMatcher(None, given, wanted, autojunk=False).get_opcodes():
        # A metavariable stands for anything.
        open_ = any(len(part) == 1 and part[0][0] == "?" for part in (given[a:b], wanted[c:d]))
        if tag == "equal" or open_:
            continue
        if spans and a - spans[-1][1] <= 2:
            a, _, c, _ = spans.pop()
        spans.append((a, b, c, d))

    def quoted(side: int, start: int, stop: int) -> str:
        around = int(stop - start < 3)
        near = tokens[side][max(start - around, 0) : stop + around]
        text = texts[side][near[0].start() : near[-1].end()] if near else ""
        if around and text.count("(") != text.count(")"):
            text = text.removeprefix("(").removesuffix(")")
        return f"`{text}`" if text else "nothing"

    pairs = [f"{quoted(0, a, b)} vs {quoted(1, c, d)}" for a, b, c, d in spans]
    listed = "; ".join(dict.fromkeys(pairs))
    useful = 0 < len(set(pairs)) <= _MOST_DIFFERENCES and len(listed) < sum(map(len, texts)) * 0.6
    return f"differs: {listed}" if useful else ""
