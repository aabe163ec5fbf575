"""What a tool is made of: a flat argument model, annotations, and a function that replies."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lean_mcp.api.workspace import Workspace
from lean_mcp.errors import LeanMcpError
from lean_mcp.server.operation import Effects, Operation
from lean_mcp.server.reply import Reply

Position = Annotated[int, Field(ge=1, le=1 << 31)]
Seconds = Annotated[float, Field(gt=0, le=86400)]

# Checked when a call arrives, but not worth the tokens on every turn.
_UNSAID = {"title", "default", "minimum", "maximum", "exclusiveMinimum", "minLength", "maxLength"}
_UNSAID |= {"minItems", "maxItems"}


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    def effects(self) -> Effects:
        """A tool that writes, or that is about a problem, says so here."""
        return Effects()


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    description: str
    arguments: type[A]
    run: Callable[[Workspace, A], Awaitable[Reply]]
    read_only: bool = True
    open_world: bool = False

    def input_schema(self) -> dict[str, Any]:
        schema = self.arguments.model_json_schema()
        return _flat_object(schema, schema.get("$defs", {}))

    def operation(self, given: Mapping[str, object]) -> Operation:
        """The call with these arguments. Raises `LeanMcpError` if they are wrong."""
        args = self._parse(given)
        return Operation(self.name, lambda ws: self.run(ws, args), args.effects(), args)

    def _parse(self, given: Mapping[str, object]) -> A:
        try:
            return self.arguments.model_validate({k: v for k, v in given.items() if v is not None})
        except ValidationError as error:
            problems = "; ".join(
                f"unknown argument `{'.'.join(map(str, problem['loc']))}`"
                if problem["type"] == "extra_forbidden"
                else f"`{'.'.join(map(str, problem['loc']))}`: {problem['msg']}"
                for problem in error.errors()[:5]
            )
            known = ", ".join(self.arguments.model_fields)
            raise LeanMcpError(f"{problems}. {self.name} takes: {known}.") from None


class AnyTool(Protocol):
    """A `Tool`, whatever the type of its arguments."""

    @property
    def name(self) -> str: ...
    @property
    def description(self) -> str: ...
    @property
    def read_only(self) -> bool: ...
    @property
    def open_world(self) -> bool: ...
    def input_schema(self) -> dict[str, Any]: ...
    def operation(self, given: Mapping[str, object]) -> Operation: ...


def _flat_object(schema: dict[str, Any], models: dict[str, Any]) -> dict[str, Any]:
    properties = {name: _flatten(field, models) for name, field in schema["properties"].items()}
    required = {"required": schema["required"]} if "required" in schema else {}
    return {"type": "object", "properties": properties, **required}


def _flatten(field: dict[str, Any], models: dict[str, Any]) -> dict[str, Any]:
    """An optional argument is one that is not required. Some clients lack `anyOf` and `$ref`."""
    kind: dict[str, Any] = next((o for o in field.get("anyOf", []) if o.get("type") != "null"), {})
    flat = {k: v for k, v in {**kind, **field}.items() if k != "anyOf" and k not in _UNSAID}
    if model := flat.get("items", {}).get("$ref"):
        flat["items"] = _flat_object(models[model.rpartition("/")[2]], models)
    return flat
