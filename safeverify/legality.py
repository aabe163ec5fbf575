"""The rules that read the submission's parsed text and Lean's messages.

They rest on the worker's word, so soundness does not depend on them. Whatever the problem's own
text contains is not held against the submission.
"""

from collections import Counter
from collections.abc import Iterator

from safeverify.problem import ANSWER, Problem
from safeverify.verdict import Policy, Rule, Violation
from safeverify.worker_export import DEFAULT_TACTIC, Construct, Export

_COMMAND = "Lean.Parser.Command."
_SYNTAX = "macro macro_rules elab elab_rules syntax syntaxAbbrev syntaxCat notation mixfix"
_SYNTAX_ATTRIBUTES = {"macro", "term_elab", "command_elab", "tactic", "app_unexpander", "delab"}
_OPTIONS = [f"Lean.Parser.{place}.set_option" for place in ("Command", "Term", "Tactic")]
_ATTRIBUTE = "Lean.Parser.Term.attrInstance"
_STRICT = {
    **dict.fromkeys((_COMMAND + kind for kind in _SYNTAX.split()), Rule.SYNTAX),
    _COMMAND + "binderPredicate": Rule.SYNTAX,
    "Mathlib.Notation3.notation3": Rule.SYNTAX,
    _COMMAND + "opaque": Rule.OPAQUE,
    _COMMAND + "unsafe": Rule.UNSAFE,
    _COMMAND + "partial": Rule.UNSAFE,
    "Lean.Parser.Term.unsafe": Rule.UNSAFE,
    _COMMAND + "variable": Rule.VARIABLE,
}
WATCHED = (
    *(_COMMAND + "exit", _COMMAND + "instance", _ATTRIBUTE, DEFAULT_TACTIC, ANSWER),
    *_OPTIONS,
    *_STRICT,
)
"""The syntax kinds that a worker reports."""

_MESSAGES = {
    Rule.EXIT: "#exit hides the rest of the file from Lean",
    Rule.SKIP_KERNEL: "debug.skipKernelTC turns the kernel off",
    Rule.SYNTAX: "the strict policy allows no new macro, elaborator, syntax or notation",
    Rule.OPAQUE: "the strict policy allows no new opaque",
    Rule.UNSAFE: "the strict policy allows nothing unsafe or partial",
    Rule.VARIABLE: "the strict policy allows no new variable",
    Rule.INSTANCE: "the strict policy allows no new local instance",
}


def lean_error(line: int, text: str) -> Violation:
    first, *rest = text.splitlines() or [""]
    return Violation(Rule.ERROR, line, first, tuple(rest))


def violations(problem: Problem, submission: Export, policy: Policy) -> Iterator[Violation]:
    locked = problem.export
    yield from (lean_error(error.line, error.text) for error in submission.errors)
    if submission.prelude and not locked.prelude:
        yield Violation(Rule.PRELUDE, 1, "prelude drops Lean's core library")
    for module in locked.imports:
        if module not in submission.imports and module != "Init":
            yield Violation(Rule.IMPORT, 1, f"the problem's `import {module}` is dropped")
    found = list(_new_constructs(locked, submission, policy.strict))
    yield from found
    skipping = next((c for c in submission.commands if c.skips_kernel), None)
    seen = any(v.rule is Rule.SKIP_KERNEL for v in found)
    if skipping and not seen and not any(c.skips_kernel for c in locked.commands):
        yield Violation(Rule.SKIP_KERNEL, skipping.line, _MESSAGES[Rule.SKIP_KERNEL])
    yield from _new_modifiers(problem, submission)
    yield from _sorries_by_default(problem, submission)
    if policy.strict:
        yield from _shadowing(problem, submission)


def _new_constructs(locked: Export, submission: Export, strict: bool) -> Iterator[Violation]:
    given = Counter((c.kind, c.tokens) for command in locked.commands for c in command.constructs)
    for command in submission.commands:
        for construct in command.constructs:
            given[construct.kind, construct.tokens] -= 1
            rule = _always_banned(construct) or (_strictly_banned(construct) if strict else None)
            if rule and given[construct.kind, construct.tokens] < 0:
                yield Violation(rule, construct.line, _MESSAGES[rule])


def _always_banned(construct: Construct) -> Rule | None:
    if construct.kind == _COMMAND + "exit":
        return Rule.EXIT
    if construct.kind in _OPTIONS and construct.tokens[1:2] == ("debug.skipKernelTC",):
        return Rule.SKIP_KERNEL
    return None


def _strictly_banned(construct: Construct) -> Rule | None:
    if construct.tokens[:2] == ("local", "instance"):
        return Rule.INSTANCE
    if construct.kind == _ATTRIBUTE:
        words = [token for token in construct.tokens[:2] if token not in ("local", "scoped")]
        return Rule.SYNTAX if words and words[0] in _SYNTAX_ATTRIBUTES else None
    return _STRICT.get(construct.kind)


def _sorries_by_default(problem: Problem, submission: Export) -> Iterator[Violation]:
    def found(export: Export) -> list[Construct]:
        return [c for x in export.commands for c in x.constructs if c.is_sorry_by_default]

    for construct in found(submission)[len(found(problem.export)) :]:
        yield Violation(Rule.SORRY, construct.line, "no sorry may remain, even unused")


def _new_modifiers(problem: Problem, submission: Export) -> Iterator[Violation]:
    given = {problem.items[i].name: problem.items[i].modifiers for i in problem.stated}
    given = {f"{name}.disproof": () for name in given} | given
    for item in submission.items:
        for modifier in item.modifiers:
            if item.name in given and modifier not in given[item.name]:
                message = f"{item.name} belongs to the problem and may not be marked {modifier}"
                yield Violation(Rule.UNSAFE, submission.line_of(item), message)


def _shadowing(problem: Problem, submission: Export) -> Iterator[Violation]:
    given = {item.name for item in problem.items}
    for item in submission.items:
        if item.origin == "written" and item.name not in given:
            for used in problem.export.identifiers:
                if f".{item.name}".endswith(f".{used}"):
                    message = f"{item.name} redefines {used}, which the problem uses"
                    yield Violation(Rule.SHADOWING, submission.line_of(item), message)
