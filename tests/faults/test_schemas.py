"""What every client must be able to read, and what an agent pays for on each turn."""

import json

import pytest
from mcp import MCPError

pytestmark = pytest.mark.anyio


@pytest.fixture
async def tools(lean):
    listed = (await lean.client.list_tools()).tools
    return [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in listed]


async def test_schemas_are_flat_and_every_tool_is_annotated(tools):
    for tool in tools:
        assert not any(word in json.dumps(tool) for word in ("anyOf", "oneOf", "allOf", "$ref"))
        assert "outputSchema" not in tool
        assert {"readOnlyHint", "openWorldHint"} <= tool["annotations"].keys()
        for field in tool["inputSchema"]["properties"].values():
            assert field["type"] in ("string", "integer", "number", "boolean", "array")
    lookup = next(tool for tool in tools if tool["name"] == "lean_lookup")["inputSchema"]
    assert "axioms" in lookup["properties"]["show"]["enum"]
    assert "show" not in lookup.get("required", [])


async def test_the_tools_fit_in_eight_kilobytes(tools):
    size = len(json.dumps(tools, separators=(",", ":"), ensure_ascii=False).encode())
    assert len(tools) <= 15 and size <= 8000


async def test_the_start_of_the_instructions_stands_alone(lean):
    first = lean.client.instructions.partition("\n")[0]
    assert len(first) <= 512 and len(lean.client.instructions.encode()) < 2000
    for word in ("lean_problem", "lean_try", "lean_search", "lean_edit", "lean_submit", "RUNNING"):
        assert word in first


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("lean_compile", {"file_path": "A.lean"}, "unknown argument `file_path`"),
        ("lean_goals", {}, "lean_goals takes: path"),
        ("lean_goals", {"path": "A.lean", "line": 0}, "`line`"),
        ("lean_lookup", {"name": "Nat", "show": "all"}, "'axioms'"),
    ],
)
async def test_a_wrong_call_is_told_what_is_right(lean, tool, arguments, said):
    assert said in await lean.error(tool, **arguments)


async def test_an_unknown_tool_is_a_protocol_error_that_lists_the_tools(lean):
    with pytest.raises(MCPError, match=r"no tool 'lean_prove'.*lean_compile") as refusal:
        await lean.client.call_tool("lean_prove", {})
    assert refusal.value.code == -32602


async def test_null_stands_for_an_argument_that_is_left_out(lean):
    assert (await lean("lean_lookup", name="Nat.add", show=None, path=None)).startswith("FOUND")
