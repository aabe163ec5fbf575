"""One row of a problem set: our own `statement` form, or the usual `formal_statement` one."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, model_validator

from lean_mcp.engine.source import normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.sets import putnam
from lean_mcp.sets.attempts import extract_code, has_header, whole_file, with_sorry
from lean_mcp.sets.task import Task

_IDS = ("id", "name", "problem_name", "problem_id", "custom_id", "full_name")
_FORMAL = ("formal_statement", "lean4_statement")
_INFORMAL = (
    *("informal", "informal_statement", "informal_stmt"),
    *("natural_language", "natural_language_statement"),
)
_CODES, _PROOFS = ("code", "full_code"), ("proof", "formal_proof")
_COMPLETIONS = ("completion", "model_output")

STATEMENT_FIELDS = frozenset({"statement", *_FORMAL, "full_name"})
"""A row needs one of these."""
PROBLEM_FIELDS = STATEMENT_FIELDS | {"header", "informal_prefix", "targets", "answers", "file_path"}
"""Those that say what is to be proved."""
ATTEMPT_FIELDS = frozenset({*_CODES, *_PROOFS, *_COMPLETIONS})
FIELDS = PROBLEM_FIELDS | ATTEMPT_FIELDS | {*_IDS, *_INFORMAL}

# With a constraint, pydantic looks at the characters, and so refuses bytes that were not UTF-8.
Text = Annotated[str, Field(min_length=0)]


class RowFields(BaseModel):
    """Other fields are dropped, and with them any informal solution."""

    model_config = ConfigDict(frozen=True)

    id: Text | int | None = Field(None, validation_alias=AliasChoices(*_IDS))
    statement: Text = ""
    header: Text = ""
    informal_prefix: Text = ""
    formal_statement: Text = Field("", validation_alias=AliasChoices(*_FORMAL))
    informal: Text = Field("", validation_alias=AliasChoices(*_INFORMAL))
    targets: tuple[Text, ...] = ()
    answers: dict[Text, Text] = {}
    code: Text | None = Field(None, validation_alias=AliasChoices(*_CODES))
    proof: Text | None = Field(None, validation_alias=AliasChoices(*_PROOFS))
    completion: Text | None = Field(None, validation_alias=AliasChoices(*_COMPLETIONS))
    # LeanDojo:
    file_path: Text = ""
    full_name: Text = ""

    @model_validator(mode="before")
    @classmethod
    def _as_published(cls, row: object) -> object:
        """Tables fill absent fields with null or NaN, and Arrow does so within `answers` too."""
        if not isinstance(row, Mapping):
            raise ValueError("a row must be a JSON object")
        kept = {key: value for key, value in row.items() if not _is_null(value)}
        if isinstance(answers := kept.get("answers"), dict):
            kept["answers"] = {hole: term for hole, term in answers.items() if term is not None}
        if isinstance(proofs := kept.get("proof"), list):  # Lean Workbook.
            kept["proof"] = proofs[0] if proofs else None
        if isinstance(messages := kept.get("completion"), list):
            kept["completion"] = said(messages)
        # An empty attempt is a failed one, unless another field has the attempt.
        if any(kept.get(name) for name in ATTEMPT_FIELDS):
            kept = {k: v for k, v in kept.items() if k not in ATTEMPT_FIELDS or v != ""}
        return kept

    @classmethod
    def parse(cls, value: object) -> "RowFields":
        try:
            return cls.model_validate(value)
        except ValidationError as invalid:
            raise LeanMcpError(explain(invalid)) from None

    def task(self, default_id: str) -> Task:
        """Needs no Lean. Raises `LeanMcpError` if the row has no statement."""
        statement, answers = putnam.split(with_sorry(normalise(self._statement())))
        code = self.code
        if code is None and self.proof is not None:
            code = whole_file(statement, self.proof, self.targets)
        elif code is None and self.completion is not None:
            code = whole_file(statement, extract_code(self.completion, statement), self.targets)
        comment = self.informal_prefix.strip().removeprefix("/-").removesuffix("-/")
        return Task(
            default_id if self.id is None else str(self.id),
            statement,
            self.targets,
            answers | self.answers,
            self.informal or comment.removeprefix("-").strip(),
            code,
        )

    def _statement(self) -> str:
        # Where a row has both, `statement` is the informal one.
        if not (formal := self.formal_statement.strip()):
            if not self.statement.strip():
                raise LeanMcpError("the row has no `statement` or `formal_statement`")
            return self.statement
        before = [] if has_header(formal) else [self.header, self.informal_prefix]
        if formal.startswith("/--"):  # Two docstrings in a row do not parse.
            before = before[:1]
        lines = (part if part.endswith("\n") else f"{part}\n" for part in before if part)
        return "".join(lines) + formal + "\n"


def said(messages: Sequence[object]) -> str:
    """The text of the assistant's last message that has any. Raises `ValueError`."""
    for message in reversed(messages):
        if not isinstance(message, Mapping):
            raise ValueError("a completion is text, or a list of messages")
        if message.get("role", "assistant") == "assistant" and (content := message.get("content")):
            parts = content if isinstance(content, list) else [{"text": content}]
            return "".join(str(p.get("text") or "") for p in parts if isinstance(p, Mapping))
    return ""


def _is_null(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def id_of(value: object) -> str | None:
    """The id of a row that may be invalid otherwise."""
    names = (value.get(key) for key in _IDS) if isinstance(value, dict) else ()
    found = next((str(name) for name in names if isinstance(name, str | int)), None)
    return found and found.encode(errors="replace").decode()


def explain(invalid: ValidationError) -> str:
    """The first fault in some JSON, without the input, which may hold an answer."""
    error = invalid.errors(include_input=False)[0]
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "string_unicode":
        message = "not valid UTF-8"
    place = ".".join(map(str, error["loc"]))
    return f"`{place}`: {message}" if place else message
