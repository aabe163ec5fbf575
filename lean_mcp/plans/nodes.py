"""The nodes of a plan: lemmas, definitions and answers. The store keeps them as JSON."""

from typing import Literal

from pydantic import BaseModel


class Scope(BaseModel, frozen=True):
    """The commands such as `open` and `variable` that a declaration was written under."""

    opening: tuple[str, ...] = ()
    closing: tuple[str, ...] = ()
    words: frozenset[str] = frozenset()
    """Every part of every identifier in them."""


class Piece(BaseModel, frozen=True):
    """One command, which Lean accepts wherever the nodes that it `needs` come before it."""

    text: str
    scope: Scope = Scope()
    imports: tuple[str, ...] = ()
    """Beyond the problem's."""
    needs: tuple[str, ...] = ()
    waits: int = 0
    """How many open goals it needed when it came."""
    members: tuple[str, ...] = ()
    """For a `mutual` block: the theorems that it proves together. It is a step of each."""

    @property
    def in_scope(self) -> str:
        return "\n".join([*self.scope.opening, self.text])


class Node(BaseModel, frozen=True):
    name: str
    kind: Literal["lemma", "definition", "answer"]
    """An answer is a definition that the problem leaves open. Its one step fills it."""
    statement: Piece
    """A lemma up to its proof; anything else whole."""
    claim: str = ""
    """For lists: its binders and type, on one line."""
    signature: str = ""
    """A lemma as Lean prints it. Unlike its shape, this shows which binders are implicit."""
    steps: tuple[Piece, ...] = ()
    """Its proofs and sketches."""
    root: bool = False
    lifted: bool = False
    """`lift` stated it, and not the agent."""
    site: int = 0
    """Where it stands in the problem's text: see `template.ProblemTemplate`."""
    words: tuple[str, ...] = ()
    """The last parts of the names that it declares."""
    ambient: bool = False
    """It acts without being named, as an instance, a notation or a simp lemma does."""
    shape: str = ""
    negates: str = ""
    """See `shapes.py`."""
    mark: Literal["false", "pruned"] | None = None
    reason: str = ""
    holder: str = ""
    held_until: float = 0

    def with_proof(self, proof: str, *needs: str) -> Piece:
        statement = self.statement
        text, needs = f"{statement.text} := {proof}", (*statement.needs, *needs)
        return statement.model_copy(update={"text": text, "needs": needs})

    def restating(self, other: str) -> Piece:
        """A proof from a lemma of the same shape, whatever the binders of either are called."""
        return self.with_proof(f"by\n  repeat revert ‹_›\n  exact @_root_.{other}", other)

    @property
    def assumed(self) -> Piece:
        """What other steps are checked against."""
        if self.kind == "lemma":
            return self.with_proof("sorry")
        return self.steps[-1] if self.steps else self.statement
