"""The rules that guess a fix for a failing tactic or term, from its text, goal and error.

A rule may go by the words of a message, since Lean compiles each guess before it is used.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from lean_mcp.api.fixes.failures import Failure
from lean_mcp.api.fixes.proofs import ProofStep
from lean_mcp.api.fixes.rewrites import Rewrite
from lean_mcp.api.tokens import outermost, tokens
from lean_mcp.engine.source import offset_of


@dataclass(frozen=True)
class ProposedFix:
    rewrite: Rewrite
    sure: bool = False
    """It says what the author meant, so it is worth having even if a later step then fails."""
    closing: bool = False
    """It is of use only if it closes the goal."""
    restates: bool = False
    """It changes a statement, or what a definition means."""


ProposedFixes = Iterator[ProposedFix]

# The cheap ones first. Those that the imports lack do not parse.
CLOSERS = (
    *("rfl", "assumption", "omega", "ring1", "linarith", "norm_num", "simp", "positivity"),
    *("decide", "simp_all", "grind", "field_simp; ring1", "nlinarith", "aesop"),
)
# A tactic's first words, and others that take the same arguments.
_SIBLINGS = {
    "linarith": ("nlinarith",),
    "simp_arith": ("simp +arith +decide",),
    "simp_all_arith": ("simp_all +arith +decide",),
    "simp only": ("simp",),
    "simp_all only": ("simp_all",),
    "simp_all": ("simp", "grind"),
    "simp": ("simp +arith", "norm_num", "simp_all"),
    "dsimp": ("simp",),
    "norm_num": ("simp",),
    "field_simp": ("simp", "norm_num"),
    "ring": ("ring_nf",),
    "decide": ("decide +kernel",),
    "exact": ("apply", "simpa using"),
    "apply": ("exact",),
    "unfold": ("delta",),
    "split": ("constructor",),
    "rw": ("rwa",),
    "rwa": ("rw",),
}
_REWRITERS = ("rw", "rewrite", "rwa", "erw", "simp_rw", "nth_rewrite", "nth_rw")
_SIMPLIFIERS = ("simp", "simp_all", "simpa", "dsimp", "norm_num", "field_simp", "grind")
_CASTS = ("push_cast", "norm_cast", "push_cast at *", "norm_cast at *", "qify", "rify")
_INSTANCES = ("⟨‹_›⟩", "⟨by omega⟩", "⟨by decide⟩", "⟨by norm_num⟩", "by assumption")
_TERM_PROOFS = ("omega", "linarith", "norm_num", "positivity", "simp", "decide", "grind")
_LINK = re.compile(r"\s*(?:--.*\s*)*<;>(?:\s*--.*)*\s*\Z")
_WORD = re.compile(r"(?<![\w.'])[^\W\d][\w.']*")
_MOST_UNFOLDED = 3


def whole_step(step: ProofStep) -> ProofStep:
    """The step itself, or the chain of `<;>` that it is a link of."""
    while step.block is None and step.parent:
        step = step.parent
    return step


def dropping(text: str, first: ProofStep, last: ProofStep, what: str = "") -> Rewrite:
    """Deletes these steps of a block, which has others, with the comments above them."""
    assert first.block
    steps = first.block.steps
    if (i := steps.index(first)) == 0:
        return Rewrite(first.start, steps[steps.index(last) + 1].start, "", what)
    end = text.find("\n", steps[i - 1].stop, first.start)
    rest = text[last.stop :].partition("\n")[0]
    if end < 0 or not re.fullmatch(r"\s*(?:--.*)?", rest):
        return Rewrite(steps[i - 1].stop, last.stop, "", what)
    return Rewrite(end, last.stop + len(rest), "", what)


def missing_instance(failure: Failure) -> str | None:
    if failure.error.error != "lean.synthInstanceFailed":
        return None
    found = re.search(r"\n((?:  .*\n?)+)", failure.error.text)
    return " ".join(found[1].split()) if found and "?" not in found[1] else None


class Culprit:
    """The tactic that fails, without the links of `<;>` after it. In a term proof, that term."""

    def __init__(self, failure: Failure) -> None:
        node, whole = failure.node, failure.source.text
        assert node
        self.failure, self.whole, self.step = failure, whole, failure.step
        self.start, self.stop = node.start, node.stop
        links = (s for s in failure.proof.inside(node) if s.parent is node and s.block is None)
        self.link = next((s for s in links if s.start > failure.offset), None)
        if self.link and (joint := _LINK.search(whole, self.start, self.link.start)):
            self.stop = joint.start()
        self.text = whole[self.start : self.stop]
        self.word = re.split(r"[^\w'?!]", self.text, maxsplit=1)[0] if self.step else ""
        self.goal = "".join(failure.goals[-1:])
        self.message = failure.error.text

    def instead(self, new: str, what: str = "") -> ProposedFix:
        if self.step and self.step.block is None and ";" in new and ";" not in self.text:
            new = f"({new})"
        return ProposedFix(Rewrite(self.start, self.stop, new, what or f"`{self.word}` → `{new}`"))

    def reworded(self, old: str, new: str) -> ProposedFix:
        return self.instead(new + self.text[len(old) :], f"`{old}` → `{new}`")

    def after(self, tactic: str) -> ProposedFix:
        """The same tactic, with another before it."""
        before = self.whole[self.whole.rfind("\n", 0, self.start) + 1 : self.start]
        own_line = self.step and self.step.block and not before.strip(" ·")
        joint = f"\n{' ' * len(before)}" if own_line else "; "
        return self.instead(f"{tactic}{joint}{self.text}", f"`{tactic}` before `{self.word}`")

    @property
    def admitted(self) -> bool:
        """A `sorry` follows in its block, so Lean would let any part of the step be left out."""
        block = whole_step(self.step).block if self.step else None
        later = tokens(self.whole[self.stop : block.stop]) if block else ()
        return any(token.text in ("sorry", "admit") for token in later)

    @cached_property
    def arguments(self) -> list[tuple[int, int]]:
        """The offsets of each item of its first list."""
        marks = [token for token in outermost(self.text) if token.text in "[]"]
        if [mark.text for mark in marks[:2]] != ["[", "]"]:
            return []
        inner, at = self.text[marks[0].stop : marks[1].start], self.start + marks[0].stop
        cuts = [-1, *(token.start for token in outermost(inner) if token.text == ","), len(inner)]
        pieces = [(a + 1, inner[a + 1 : b]) for a, b in pairwise(cuts)]
        return [
            (at + a + len(piece) - len(piece.lstrip()), at + a + len(piece.rstrip()))
            for a, piece in pieces
            if piece.strip()
        ]

    @cached_property
    def term(self) -> tuple[int, int] | None:
        """The term that the error is about."""
        error, hidden = self.failure.error, self.failure.source.hidden_lines
        start = self.failure.offset
        stop = offset_of(self.whole, (error.end_line + hidden, error.end_column))
        if (start > self.start or not self.step) and start < stop <= self.stop:
            return start, stop
        head = re.match(r"(?:exact|apply|refine) +", self.text)
        return (self.start + head.end(), self.stop) if head else None


def guesses(failures: list[Failure]) -> ProposedFixes:
    """For errors that are all in one step or term, the likeliest first."""
    culprit = Culprit(failures[0])
    if culprit.step is None:
        yield from _terms(culprit)
        return
    idle = list(_idle(culprit))
    yield from (proposal for proposal in idle if proposal.sure)
    for rule in (_instances, _terms, _casts, _rewriting, _siblings, _unfolding, _releases):
        yield from rule(culprit)
    yield from _bad_arguments(culprit, failures)
    yield from (proposal for proposal in idle if not proposal.sure)


def closers(failure: Failure) -> ProposedFixes:
    """Tactics that close the goal in the step's place, or those that a block leaves."""
    if failure.step and any(run.data for run in failure.step.runs):
        return
    if failure.kind == "goals":
        for closer in CLOSERS:
            if failure.goals[1:]:
                closer = f"all_goals ({closer})" if ";" in closer else f"all_goals {closer}"
            yield ProposedFix(appended(failure, closer), closing=True)
        return
    if not failure.step:
        return
    culprit = Culprit(failure)
    for closer in CLOSERS:
        if closer != culprit.text and not (culprit.link and ";" in closer):
            rewrite = failure.rewrite(closer, f"`{culprit.word or 'a step'}` → `{closer}`")
            yield ProposedFix(rewrite, closing=True)
    # After `<;>`, the step may still be the best for some of its goals.
    if failure.step.runs[1:] and "\n" not in culprit.text and not culprit.link:
        for closer in ("omega", "simp_all", "grind"):
            yield culprit.instead(f"(first | {culprit.text} | {closer})", f"added `{closer}`")


def appended(failure: Failure, tactic: str) -> Rewrite:
    """Puts tactics at the end of a block that leaves goals."""
    assert failure.block
    text, stop, what = (
        failure.source.text,
        (failure.step or failure.block).stop,
        f"added `{tactic}`",
    )
    if not failure.step:
        return Rewrite(stop, stop, f" {tactic}", what)
    first = failure.block.steps[0].start
    before = text[text.rfind("\n", 0, first) + 1 : first]
    if before.strip(" ·") and "\n" not in text[first:stop] + tactic:
        return Rewrite(stop, stop, f"; {tactic}", what)
    comment = re.match(r" *--.*|", text[stop:])
    stop += comment.end() if comment else 0
    return replace(failure.rewrite(tactic, what), start=stop, stop=stop)


def needless(failure: Failure) -> ProposedFixes:
    """Deletes a step that has no goal left, with the rest of its block."""
    step = failure.step
    if step and step.block and failure.no_goal and step is not step.block.steps[0]:
        what = f"removed `{Culprit(failure).word or '·'}`, which had no goal left"
        yield ProposedFix(
            dropping(failure.source.text, step, step.block.steps[-1], what), sure=True
        )


def _idle(culprit: Culprit) -> ProposedFixes:
    """A tactic that changes nothing is an error in newer releases. So it can go."""
    step, whole = culprit.step, culprit.whole
    assert step
    idle = "no progress" in culprit.message
    preparing = culprit.word in (*_SIMPLIFIERS, *_REWRITERS, "ring_nf", "unfold", "intro")
    if not (idle or (preparing and not culprit.admitted)):
        return
    yield from _fewer_places(culprit, sure=idle)
    what = f"removed `{culprit.word}`" + ", which made no progress" * idle
    if culprit.link:
        yield ProposedFix(Rewrite(culprit.start, culprit.link.start, "", what), sure=idle)
    elif step.block and step.block.steps[1:]:
        yield ProposedFix(dropping(whole, step, step, what), sure=idle)
    elif not step.block and (joint := _LINK.search(whole, whole_step(step).start, step.start)):
        if step.runs[1:]:
            yield replace(culprit.instead(f"(try {culprit.text})", "added `try`"), sure=idle)
        yield ProposedFix(Rewrite(joint.start(), step.stop, "", what), sure=idle)
    if idle and " at " not in culprit.text and culprit.word != "simp_all":
        yield culprit.instead(f"{culprit.text} at *", f"`{culprit.word}` at the hypotheses too")


def _fewer_places(culprit: Culprit, *, sure: bool) -> ProposedFixes:
    """For `at h k ⊢`, where the tactic may fail at only one of them."""
    head, at, places = culprit.text.rpartition(" at ")
    named = re.search(r"progress (?:at `(.*?)`|on the goal)", culprit.message)
    if not at or not (targets := places.split())[1:]:
        return
    if not (named or "No goals" in culprit.message):
        return
    culpable = (named and named[1]) or "⊢"
    if culpable in targets:
        rest = " ".join(target for target in targets if target != culpable)
        fewer = culprit.instead(f"{head} at {rest}", f"`{culprit.word}` leaves `{culpable}` alone")
        yield replace(fewer, sure=sure)
    yield culprit.instead(f"{head} at *", f"`{culprit.word}` at `*`")


def _instances(culprit: Culprit) -> ProposedFixes:
    if not (instance := missing_instance(culprit.failure)):
        return
    if instance.startswith("Decidable"):
        yield replace(culprit.instead(f"classical {culprit.text}", "added `classical`"), sure=True)
    special = {
        "Inhabited": "Classical.inhabited_of_nonempty inferInstance",
        "Fintype": "Fintype.ofFinite _",
    }.get(instance.partition(" ")[0])
    for value in (special,) if special else _INSTANCES:
        yield culprit.after(f"haveI : {instance} := {value}")


def _siblings(culprit: Culprit) -> ProposedFixes:
    text = culprit.text
    if culprit.word in ("refine", "refine'", "exact") and "_" in text:
        holes = re.sub(r"(?<![\w?.'])_(?![\w'])", "?_", text[len(culprit.word) :])
        if "placeholder" in culprit.message or culprit.word == "refine'":
            yield culprit.instead(f"refine{holes}", "`_` → `?_`")
    if "maxRecDepth" in culprit.message and culprit.word in ("rfl", "decide"):
        yield culprit.instead("decide +kernel")
        yield culprit.instead(f"set_option maxRecDepth 20000 in {text}", "raised `maxRecDepth`")
    if culprit.word == "simpa" and " using " in text:
        yield culprit.instead(text.replace(" using ", " using! ", 1), "`using` → `using!`")
    for old, others in _SIBLINGS.items():
        if re.match(rf"{old}(?![\w'?!])", text):
            yield from (culprit.reworded(old, other) for other in others)
            break


def _releases(culprit: Culprit) -> ProposedFixes:
    """What changes in Lean's elaborator have broken."""
    text, (old, new) = culprit.text, ("withEarlyReturn", "withEarlyReturnNewDo")
    if "MProd" in culprit.message and (renamed := re.sub(rf"\b{old}\b", new, text)) != text:
        yield replace(culprit.instead(renamed, f"`{old}` → `{new}`"), sure=True)
    if culprit.word in (*_REWRITERS, *_SIMPLIFIERS, "apply", "exact") and not culprit.link:
        option = "backward.isDefEq.respectTransparency"
        yield culprit.instead(f"set_option {option} false in {text}", f"turned off `{option}`")


def _rewriting(culprit: Culprit) -> ProposedFixes:
    if culprit.word not in _REWRITERS or not culprit.arguments:
        return
    whole, offset, spans = culprit.whole, culprit.failure.offset, culprit.arguments
    start, stop = next((span for span in spans if span[0] <= offset < span[1]), spans[0])
    rule = whole[start:stop]
    flipped = rule.removeprefix("←").lstrip() if rule.startswith("←") else f"← {rule}"
    for other in ("simp only", "simp_rw"):
        yield culprit.reworded(culprit.word, other)
    if "motive" in culprit.message and not spans[1:]:
        if re.fullmatch(r"[\w']+", name := rule.removeprefix("←").lstrip()):
            yield culprit.instead(f"subst {name}")
        for side in ("lhs", "rhs") if culprit.text.endswith("]") else ():
            yield culprit.instead(f"conv => {side}; {culprit.text}", f"`rw` on the {side} alone")
    yield ProposedFix(Rewrite(start, stop, flipped, f"`{rule}` → `{flipped}`"))
    yield culprit.reworded(culprit.word, "erw")
    yield culprit.reworded(culprit.word, "simp")


def shorter_lists(failures: list[Failure]) -> ProposedFixes:
    """Leaves what has errors out of the hints of a tactic such as `simp` or `linarith`."""
    if (culprit := Culprit(failures[0])).word in (*_SIMPLIFIERS, "linarith", "nlinarith"):
        yield from _bad_arguments(culprit, failures)


def _bad_arguments(culprit: Culprit, failures: list[Failure]) -> ProposedFixes:
    """Leaves the lemmas that have errors out of a list."""
    spans, whole = culprit.arguments, culprit.whole
    bad = [(a, b) for a, b in spans if any(a <= failure.offset < b for failure in failures)]
    if not bad or culprit.admitted:
        return
    what = "left out " + ", ".join(f"`{whole[a:b]}`" for a, b in bad)
    start, stop = spans[0][0], spans[-1][1]
    if good := [whole[a:b] for a, b in spans if (a, b) not in bad]:
        yield ProposedFix(Rewrite(start, stop, ", ".join(good), what))
    elif culprit.word not in _REWRITERS:
        start = len(whole[: whole.rindex("[", 0, start)].rstrip())
        yield ProposedFix(Rewrite(start, whole.index("]", stop) + 1, "", what))


def _terms(culprit: Culprit) -> ProposedFixes:
    if not culprit.term or not re.search(r"mismatch|unify|definitional", culprit.message):
        return
    (start, stop), whole = culprit.term, culprit.whole
    term = whole[start:stop]
    closed = term if re.fullmatch(r"[\w.']+|\([^()]*\)", term) else f"({term})"
    before = whole[:start].rstrip()
    alone = before.endswith((":=", "=>", "↦", " exact", " from", "(", ",", "⟨"))
    alone &= bool(re.match(r" *(?:$|[\n),⟩]|--)", whole[stop:]))
    if term.endswith(".symm"):
        yield ProposedFix(Rewrite(stop - len(".symm"), stop, "", "removed `.symm`"))
    for field in ("symm", "le", "ne'", "ne", "mp", "mpr", "1", "2") if term != "rfl" else ():
        yield ProposedFix(Rewrite(start, stop, f"{closed}.{field}", f"added `.{field}`"))
    if culprit.step and start <= culprit.start + len("refine "):
        return  # The rules for tactics do the rest.
    others = [] if term == "rfl" else [f"mod_cast {term}", f"by simpa using {term}"]
    for new in (*others, *(f"by {tactic}" for tactic in _TERM_PROOFS)):
        what = f"`{term}` → `{new}`"
        yield ProposedFix(Rewrite(start, stop, new if alone else f"({new})", what))


def _casts(culprit: Culprit) -> ProposedFixes:
    if "↑" not in culprit.goal + culprit.message and "mismatch" not in culprit.message:
        return
    if culprit.word in ("exact", "apply", "rw", "assumption"):
        yield culprit.reworded(culprit.word, f"{culprit.word}_mod_cast")
    if "↑" in culprit.goal:
        yield from map(culprit.after, _CASTS)


def _unfolding(culprit: Culprit) -> ProposedFixes:
    """The text's own definitions in the goal, or else any name in its target."""
    context, _, target = culprit.goal.rpartition("⊢")
    local = set(_WORD.findall(" ".join(re.findall(r"^(\S.*?) :", context, re.MULTILINE))))
    defined = set(re.findall(r"\b(?:def|abbrev) +(?:[\w']+\.)*([\w']+)", culprit.whole))
    words = [w for w in dict.fromkeys(_WORD.findall(target + context)) if w not in local]
    names = [word for word in words if word.rpartition(".")[2] in defined] or [
        word for word in words if word in target and word[1:] and word.split(".")[0] not in local
    ]
    for name in names[:_MOST_UNFOLDED]:
        if name.split(".")[0] in local:
            name = name.rpartition(".")[2]
        if culprit.word in _SIMPLIFIERS and culprit.arguments:
            at = culprit.arguments[-1][1]
            yield ProposedFix(Rewrite(at, at, f", {name}", f"added `{name}`"))
        elif culprit.word in _SIMPLIFIERS:
            yield culprit.reworded(culprit.word, f"{culprit.word} [{name}]")
        place = " at *" if re.search(rf"\b{re.escape(name)}\b", context) else ""
        yield culprit.after(f"unfold {name}{place}")
        yield culprit.after(f"simp only [{name}]{place}")
