"""What the judge would hold against a tactic. It goes by names, and only the judge decides."""

from collections.abc import Iterator, Mapping

from lean_mcp.api.tokens import tokens
from lean_mcp.settings import Settings
from safeverify.foundations import NEEDS_SETTING, native_tactic
from safeverify.verdict import STANDARD_AXIOMS

_GIVEN = " if it is new to the problem"
_TACTICS = {
    "bv_decide": (" bv_decide ", " bv_decide? ", " bv_check "),
    "native_decide": (" native_decide ", " + native ", " native := true "),
}


def axiom_notes(settings: Settings, axioms: Mapping[str, str | None]) -> Iterator[str]:
    """For a closed goal. Each of its `axioms` comes with the lemma that brings it in, if any."""
    allowed, others = [], []
    lemmas: dict[str, str | None] = {}
    for axiom in sorted(axioms.keys() - STANDARD_AXIOMS):
        if axiom in settings.allowed_axioms:
            allowed.append(axiom)
        elif tactic := native_tactic(axiom):
            # The tactic's own use counts for more than a lemma's, which the problem may have.
            if tactic not in lemmas or not axioms[axiom]:
                lemmas[tactic] = axioms[axiom]
        else:
            others.append(axiom)
    for tactic, lemma in lemmas.items():
        note = _native_note(settings, tactic)
        excuse = "" if tactic == "bv_decide" and settings.allow_bv_decide else _GIVEN
        yield f"rests on {lemma}, and that {note}{excuse}" if lemma else note
    if allowed:
        yield f"rests on the axiom {', '.join(allowed)}"
    if others:
        yield f"rests on the axiom {', '.join(others)}, which the judge refuses{_GIVEN}"


def tactic_notes(settings: Settings, tactic: str) -> list[str]:
    """For a step that leaves goals, whose axioms Lean does not report."""
    code = f" {' '.join(t.text for t in tokens(tactic) if t.kind in ('word', 'symbol'))} "
    named = (name for name, forms in _TACTICS.items() if any(form in code for form in forms))
    return [_native_note(settings, name) for name in named]


def _native_note(settings: Settings, tactic: str) -> str:
    if tactic != "bv_decide":
        return "trusts compiled code, which the judge refuses"
    checked = "whose certificate the judge will check"
    return f"uses bv_decide, {checked if settings.allow_bv_decide else NEEDS_SETTING}"
