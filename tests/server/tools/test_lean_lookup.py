import pytest

pytestmark = pytest.mark.anyio

TEXT = """
    namespace Shop
    /-- Twice as many. -/
    def double (count : Nat) :=
      count + count
    structure Box where size : Nat
    theorem gap : double 1 = 2 := sorry
    private theorem uses : 2 = double 1 := gap.symm
    example : False := rfl
    end Shop
"""


@pytest.fixture(scope="module")
def lookup(lean):
    path = lean.write(TEXT, "Lib/Shop.lean")
    return lambda **arguments: lean("lean_lookup", path=path, **arguments)


async def test_a_name_or_a_position(lookup):
    expected = "FOUND 1\nShop.double (count : Nat) : Nat\n  Lib/Shop.lean:3\n  Twice as many."
    assert await lookup(name="Shop.double") == expected
    assert await lookup(name="double") == expected
    assert (await lookup(line=6, column=16)).endswith(expected[-60:])
    assert await lookup(line=4, column=4) == "FOUND 1\ncount : Nat"
    assert "Shop.Box.size (self : Shop.Box) : Nat" in await lookup(name="Box")
    assert (await lookup(name="nothing")).startswith("NONE")


async def test_source_axioms_and_references(lookup):
    source = await lookup(name="double", show="source")
    assert source.endswith("/-- Twice as many. -/\ndef double (count : Nat) :=\n  count + count")
    assert (await lookup(name="uses", show="axioms")).endswith("sorryAx (through Shop.gap)")
    assert (await lookup(name="double", show="axioms")).endswith("axioms: none")
    assert (await lookup(name="double", show="references")).split("\n")[-3:] == [
        "  Lib/Shop.lean:",
        "    6 theorem gap : double 1 = 2 := sorry",
        "    7 private theorem uses : 2 = double 1 := gap.symm",
    ]


async def test_end_line_limits_a_source(lean, lookup):
    rows = (await lookup(show="source", line=4, end_line=5)).split("\n")
    assert rows[1:] == ["4   count + count", "5 structure Box where size : Nat"]
    assert (await lookup(name="double", show="source", end_line=3)).endswith("(count : Nat) :=")
    for wrong in ({"line": 6, "show": "source"}, {"name": "gap", "show": "source"}, {}):
        assert "`end_line`" in await lean.error(
            "lean_lookup", path="Lib/Shop.lean", end_line=5, **wrong
        )


async def test_an_outline_marks_what_is_unfinished(lookup):
    assert (await lookup()).split("\n") == [
        "FOUND 5 declarations",
        "3 def double (count : Nat)",
        "5 structure Box where size : Nat",
        "6 theorem gap : double 1 = 2 [sorry]",
        "7 theorem uses : 2 = double 1",
        "8 example : False [error]",
    ]


async def test_a_file_is_read_in_pages(lean):
    first = await lean("lean_lookup", path="Init/Core.lean", show="source")
    line = int(first.rpartition("line ")[2].rstrip("."))
    second = await lean("lean_lookup", path="Init/Core.lean", show="source", line=line)
    assert first.split("\n")[-2].startswith(f"{line - 1} ")
    assert second.split("\n")[1].startswith(f"{line} ")


@pytest.mark.parametrize("header", ["", "module\n"])
async def test_a_library_name_has_its_docstring_and_source(lean, header):
    path = lean.write(header)
    assert "Applies a function" in await lean("lean_lookup", name="List.map", path=path)
    reply = await lean("lean_lookup", name="Nat.add_comm", path=path, show="source")
    assert "Init/Data/Nat/Basic.lean:" in reply and "protected theorem add_comm" in reply
