"""One row of a problem set: our own `statement` form, or the usual `formal_statement` one."""

import math
import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, model_validator

from lean_mcp.engine.source import normalise
from lean_mcp.errors import LeanMcpError
from lean_mcp.sets import putnam
from lean_mcp.sets.attempts import extract_code, has_header, whole_file
from lean_mcp.sets.task import Task

_IDS = ("id", "name", "problem_name", "problem_id", "custom_id", "full_name")
PROBLEM_FIELDS = frozenset(
    {"statement", "header", "informal_prefix", "formal_statement", "lean4_statement"}
    | {"targets", "answers", "file_path", "full_name"}
)
"""Those that say what is to be proved."""
_STOPS_SHORT = re.compile(r"(?::=|\bby)\Z")

# With a constraint, pydantic looks at the characters, and so refuses bytes that were not UTF-8.
Text = Annotated[str, Field(min_length=0)]


class Row(BaseModel):
    """Other fields are dropped, and with them any informal solution."""

    model_config = ConfigDict(frozen=True)

    id: Text | int | None = Field(None, validation_alias=AliasChoices(*_IDS))
    statement: Text = ""
    header: Text = ""
    informal_prefix: Text = ""
    formal_statement: Text = Field(
        "", validation_alias=AliasChoices("formal_statement", "lean4_statement")
    )
    informal: Text = Field(
        "", validation_alias=AliasChoices("informal", "informal_statement", "natural_language")
    )
    targets: tuple[Text, ...] = ()
    answers: dict[Text, Text] = {}
    code: Text | None = Field(None, validation_alias=AliasChoices("code", "full_code"))
    proof: Text | None = Field(None, validation_alias=AliasChoices("proof", "formal_proof"))
    completion: Text | None = None
    # LeanDojo:
    file_path: Text = ""
    full_name: Text = ""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, row: object) -> object:
        """Tables fill absent fields with null or NaN, and Arrow does so within `answers` too."""
        if not isinstance(row, Mapping):
            raise ValueError("a row must be a JSON object")
        kept = {key: value for key, value in row.items() if not _is_null(value)}
        if isinstance(answers := kept.get("answers"), dict):
            kept["answers"] = {hole: term for hole, term in answers.items() if term is not None}
        return kept

    @classmethod
    def parse(cls, value: object) -> "Row":
        try:
            return cls.model_validate(value)
        except ValidationError as invalid:
            raise LeanMcpError(explain(invalid)) from None

    def task(self, default_id: str) -> Task:
        """Needs no Lean. Raises `LeanMcpError` if the row has no statement."""
        statement, answers = putnam.split(normalise(self._statement()))
        code = self.code
        if code is None and self.proof is not None:
            code = whole_file(statement, self.proof)
        elif code is None and self.completion is not None:
            code = whole_file(statement, extract_code(self.completion))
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
        ending = " sorry\n" if _STOPS_SHORT.search(formal[-8:]) else "\n"
        before = [] if has_header(formal) else [self.header, self.informal_prefix]
        if formal.startswith("/--"):  # Two docstrings in a row do not parse.
            before = before[:1]
        lines = (part if part.endswith("\n") else f"{part}\n" for part in before if part)
        return "".join(lines) + formal + ending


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
