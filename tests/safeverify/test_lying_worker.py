"""Data that no honest worker writes. The judge refuses it, stays within its limits and lives on."""

import random

import orjson
import pytest

from lean_mcp.api.workspace import Workspace
from lean_mcp.problems import exporting, statements
from lean_mcp.problems.recheck import judge
from safeverify import facts
from safeverify.worker_export import Export, Item

pytestmark = pytest.mark.anyio

FALSE = "theorem goal : False := by sorry"
CLAIM = Item(name="goal", kind="theorem", origin="written", proof=True)


class Forger:
    """Writes the records of `Judge/Decode.lean`. Each method gives the index of what it wrote."""

    def __init__(self):
        self.numbers, self.declared = [], 0
        self.counts = {"name": 1, "level": 1, "term": 0}

    def record(self, table, *fields):
        self.numbers += fields
        self.counts[table] += 1
        return self.counts[table] - 1

    def name(self, text):
        index = 0
        for part in text.split("."):
            index = self.record("name", 1, index, len(part), *map(ord, part))
        return index

    def term(self, *fields):
        return self.record("term", *fields)

    def const(self, text, *levels):
        return self.term(10, self.name(text), len(levels), *levels)

    def app(self, function, *arguments):
        for argument in arguments:
            function = self.term(7, function, argument)
        return function

    def declare(self, tag, text, *fields):
        name = self.name(text)
        self.numbers += [tag, name, 0, *fields]
        self.declared += 1

    def axiom(self, text, statement):
        self.declare(18, text, statement, 0)

    def theorem(self, text, statement, proof):
        self.declare(19, text, statement, proof)

    def definition(self, text, type_, value, safety=0):
        self.declare(21, text, type_, value, 1, safety)

    def goal(self, proof):
        self.theorem("goal", self.const("False"), proof)

    def export(self, **fields):
        data = "".join(f"{number} " for number in [*self.numbers, 0])
        return Export(data=data, items=(CLAIM,) * self.declared, **fields)


def wrong_proof(f):
    f.goal(f.const("True.intro"))


def wrong_statement(f):
    f.theorem("goal", f.const("True"), f.const("True.intro"))


def proof_cites_itself(f):
    f.goal(f.const("goal"))


def two_proofs_cite_each_other(f):
    f.theorem("other", f.const("False"), f.const("goal"))
    f.goal(f.const("other"))


def term_contains_itself(f):
    f.goal(f.term(7, 0, 0))


def axiom_called_a_theorem(f):
    f.axiom("lemma", f.const("False"))
    f.goal(f.const("lemma"))


def standard_axiom_redeclared(f):
    f.axiom("propext", f.const("False"))
    f.goal(f.const("propext"))


def imported_theorem_restated(f):
    f.theorem("Nat.le_refl", f.const("False"), f.const("True.intro"))
    f.goal(f.const("Nat.le_refl"))


def false_redefined(f):
    f.definition("False", f.term(9, 0), f.const("True"))
    wrong_proof(f)


def declared_twice(f):
    wrong_statement(f)
    wrong_proof(f)


def unsafe_proof(f):
    f.definition("goal", f.const("False"), f.const("goal"), safety=2)


def partial_lemma(f):
    f.definition("lemma", f.const("False"), f.const("lemma"), safety=1)
    f.goal(f.const("lemma"))


def compiler_proof(f):
    f.goal(f.app(f.const("lcProof"), f.const("False")))


def silent_sorry(f):
    f.goal(f.app(f.const("sorryAx", 0), f.const("False"), f.const("Bool.false")))


def unbound_variable(f):
    f.goal(f.term(8, 0))


def huge_variable(f):
    f.goal(f.term(8, 2**64))


def huge_projection(f):
    f.goal(f.term(16, f.name("And"), 2**32, f.const("True.intro")))


def blank_in_submission(f):
    f.goal(f.term(17, f.const("True.intro")))


def huge_list(f):
    f.goal(f.term(10, f.name("False"), 10**30))


def takes_the_judges_own_name(f):
    f.theorem("_locked.fresh", f.const("True"), f.const("True.intro"))
    wrong_statement(f)


def empty_inductive_block(f):
    f.numbers += [22, 0, 0, 0, 0]
    wrong_statement(f)


def negative_inductive(f):
    bad = f.const("Bad")
    constructor = f.term(12, f.term(12, bad, f.const("False")), bad)
    fields = [f.name("Bad"), f.term(9, 0), 1, f.name("Bad.mk"), constructor]
    f.numbers += [22, 0, 0, 1, *fields, 0]
    f.declared += 1
    wrong_statement(f)


def inductive_with_another_parameter(f):
    """`Odd (p : Prop)` with a field of type `(fun _ => True) (Odd False)`. Lean 4.33.0 takes it."""
    prop, odd = f.term(9, 0), f.const("Odd")
    field = f.app(f.term(11, prop, f.const("True")), f.app(odd, f.const("False")))
    constructor = f.term(12, prop, f.term(12, field, f.app(odd, f.term(8, 1))))
    fields = [f.name("Odd"), f.term(12, prop, prop), 1, f.name("Odd.mk"), constructor]
    f.numbers += [22, 0, 1, 1, *fields, 0]
    f.declared += 1
    wrong_statement(f)


def tree_of_two_to_the_200(f):
    term = f.const("True.intro")
    for _ in range(200):
        term = f.app(term, term)
    f.goal(term)


LIES = {
    wrong_proof: "kernel",
    wrong_statement: "statement",
    proof_cites_itself: "kernel",
    two_proofs_cite_each_other: "kernel",
    term_contains_itself: "data",
    axiom_called_a_theorem: "axiom",
    standard_axiom_redeclared: "kernel",
    imported_theorem_restated: "kernel",
    false_redefined: "kernel",
    declared_twice: "data",
    unsafe_proof: "statement",
    partial_lemma: "kernel",
    compiler_proof: "kernel",
    silent_sorry: "sorry",
    unbound_variable: "data",
    huge_variable: "data",
    huge_projection: "data",
    blank_in_submission: "data",
    huge_list: "data",
    takes_the_judges_own_name: "statement",
    empty_inductive_block: "data",
    negative_inductive: "kernel",
    inductive_with_another_parameter: "kernel",
    tree_of_two_to_the_200: "kernel",
}


def forged(write, **fields):
    forger = Forger()
    write(forger)
    return forger.export(**fields)


def rules_of(verdict):
    assert verdict.status == "REJECTED"
    return {violation.rule for violation in verdict.violations}


async def still_accepts_a_proof(ws):
    locked = await statements.lock(ws, "theorem goal : True := by sorry")
    return (await judge(ws, locked, forged(wrong_statement))).status == "ACCEPTED"


async def test_the_forger_can_write_an_honest_proof(ws):
    assert await still_accepts_a_proof(ws)


@pytest.mark.parametrize("lie", LIES, ids=lambda lie: lie.__name__)
async def test_lie(ws, lie):
    assert LIES[lie] in rules_of(await judge(ws, await statements.lock(ws, FALSE), forged(lie)))


@pytest.mark.parametrize(
    ("module", "rule"),
    [(("..", "Own"), "data"), (("/tmp", "Own"), "data"), ((), "data"), (("Nowhere",), "crash")],
)
async def test_only_trusted_modules_are_imported(ws, module, rule):
    locked = await statements.lock(ws, "theorem goal : True := by sorry")
    assert rules_of(await judge(ws, locked, forged(wrong_statement, trusted=(module,)))) == {rule}


async def test_nothing_is_left_over_from_an_earlier_submission(ws):
    locked = await statements.lock(ws, FALSE)
    await judge(ws, locked, forged(axiom_called_a_theorem))
    assert "kernel" in rules_of(await judge(ws, locked, forged(lambda f: f.goal(f.const("lemma")))))


@pytest.mark.parametrize(
    ("name", "rule"), [("Quot.sound", "axiom"), ("Nat.gcd", "kernel")], ids=str
)
async def test_prelude_frees_no_name_that_the_judge_or_kernel_trusts(ws, name, rule):
    locked = await statements.lock(
        ws, "prelude\nimport Init.Notation\ntheorem goal : True := sorryAx _ false"
    )

    def write(f):
        f.axiom(name, f.const("False"))
        wrong_statement(f)

    export = forged(write, prelude=True, imports=("Init.Notation",))
    assert rule in rules_of(await judge(ws, locked, export))


async def test_endless_work_meets_the_time_limit(ws):
    digits = Export(data=f"14 {'9' * 5_000_000} 0 ", items=())
    verdict = await judge(ws, await statements.lock(ws, FALSE), digits, timeout=0.5)
    assert rules_of(verdict) == {"timeout"}
    assert await still_accepts_a_proof(ws)


async def test_oversized_data_meets_the_memory_limit(ws):
    locked = await statements.lock(ws, FALSE)
    flood = Export(data="8 0 " + "7 0 0 " * 12_000_000 + "0 ", items=())
    async with Workspace.open(ws.settings.model_copy(update={"worker_memory_mb": 150})) as small:
        assert "crash" not in rules_of(await judge(small, locked, forged(wrong_statement)))
        verdict = await judge(small, locked, flood)
    assert rules_of(verdict) == {"crash"}
    assert "memory" in verdict.violations[0].message


async def test_fuzzed_data_never_proves_a_false_statement(ws):
    """Mutants of a real export, whose problem differs from the locked one in one number."""
    text = """
        inductive Tree | leaf | node (left right : Tree) (label : String)
        def size : Tree → Nat | .leaf => 1 | .node l r _ => size l + size r
        theorem goal : size (.node .leaf .leaf "x") = {} := {}"""
    locked = await statements.lock(ws, text.format(3, "sorry"))
    real = await exporting.export(ws, text.format(2, "rfl"), None, locked.problem, None)
    tokens = real.data.split(" ")
    chance = random.Random(1)
    seen = set()
    for _ in range(600):
        mutant, at = list(tokens), chance.randrange(len(tokens))
        match chance.randrange(6):
            case 0:
                del mutant[at:]
            case 1:
                del mutant[at : at + chance.randrange(1, 9)]
            case 2:
                mutant[at:at] = chance.sample(tokens, chance.randrange(1, 9))
            case 3:
                mutant[at] = chance.choice(["-1", "", "é", "\0", "1e9", str(2**64), "9" * 400])
            case _:
                mutant[at] = str(max(0, int(tokens[at] or 0) + chance.choice([-2, -1, 1, 2])))
        seen |= rules_of(
            await judge(ws, locked, real.model_copy(update={"data": " ".join(mutant)}))
        )
    assert {"data", "kernel", "statement"} <= seen
    assert not seen & {"crash", "timeout"}


@pytest.mark.parametrize("line", [b"", b"{", b"[]", b'{"problem": 1}', b"[" * 5000])
async def test_a_malformed_request_gets_an_error(ws, line):
    locked = await statements.lock(ws, FALSE)
    modules = facts.modules_for(locked.problem.export)
    reply = await ws.judges.run(lambda judge: judge.ask(line), locked.problem, modules)
    assert "error" in orjson.loads(reply)
