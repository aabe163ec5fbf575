import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lean_mcp.engine.operations.searching import IndexedDeclaration, ModuleRecord
from lean_mcp.search.index.catalog import Catalog
from lean_mcp.search.index.library_index import LibraryIndex
from lean_mcp.search.rank.names import Tier, looks_like_name, rank_names
from lean_mcp.search.words import words

LIBRARY = [
    "List.length_append",
    "List.length_append_le",
    "List.append_length",
    "List.length_reverse",
    "List.mergeSort",
    "List.mergeSort_perm",
    "List.Perm.length_eq",
    "String.length_append",
    "Nat.add_comm",
    "Nat.add_left_comm",
    "add_comm",
    "le_div_iff₀",
    "Option.get!",
    "Option.get",
    "Expr.size",
    "List.flatten",
    "List.getElem_map",
]


def catalog(*modules):
    def record(names):
        return ModuleRecord(
            [IndexedDeclaration(name, 1, "", False, "", "") for name in names], [], []
        )

    return Catalog([LibraryIndex.build([(module, record(names))]) for module, names in modules])


INDEX = catalog(("Init.Data", LIBRARY), ("Lean.Meta", ["Aa.size"]), ("Empty", []))


@pytest.mark.parametrize(
    ("query", "name", "tier"),
    [
        ("add_comm", "add_comm", Tier.EXACT),
        ("Option.get!", "Option.get!", Tier.EXACT),
        ("Perm.length_eq", "List.Perm.length_eq", Tier.SUFFIX),
        ("nat.ADD_COMM", "Nat.add_comm", Tier.RESPELLED),
        ("list.merge_sort", "List.mergeSort", Tier.RESPELLED),
        ("lengthreverse", "List.length_reverse", Tier.RESPELLED),
        ("reverse length", "List.length_reverse", Tier.WORDS),
        ("perm sort", "List.mergeSort_perm", Tier.WORDS),
        ("le_div_iff", "le_div_iff₀", Tier.WORDS),
        ("List.lenght_append", "List.length_append", Tier.CLOSE),
        ("List.length_rev", "List.length_reverse", Tier.CLOSE),
        ("List.mergesrot", "List.mergeSort", Tier.CLOSE),
        ("String.length_append_cons", "String.length_append", Tier.PARTIAL),
        ("list.join", "List.flatten", Tier.RESPELLED),
        ("list.nth_le_map", "List.getElem_map", Tier.RESPELLED),
        ("size", "Expr.size", Tier.SUFFIX),
    ],
)
def test_best_match(query, name, tier):
    best = rank_names(INDEX, query, 5)[0]
    assert (best.name, best.tier) == (name, tier)


def test_fewer_spare_words_and_the_same_order_come_first():
    names = [match.name for match in rank_names(INDEX, "list length app", 3)]
    assert names == ["List.length_append", "List.append_length", "List.length_append_le"]


def test_a_subscript_zero_is_no_spare_word():
    index = catalog(("A", ["le_div_iff_a", "le_div_iff₀"]))
    first, second = rank_names(index, "le_div_iff", 2)
    assert (first.name, round(second.cost - first.cost)) == ("le_div_iff₀", 1)


@pytest.mark.parametrize("query", ["zzqx_wvvk", "...", "", "+"])
def test_nothing_matches(query):
    assert rank_names(INDEX, query, 5) == []


def test_an_exact_name_is_found_among_many_shorter_ones():
    name = "Very.Long.Namespace.mk"
    crowd = [f"Very{n}.mk" for n in range(2000)]
    assert rank_names(catalog(("A", [*crowd, name])), name, 1)[0].name == name


def test_words():
    assert words("Json.toJSONString_eq₂") == ["json", "to", "json", "string", "eq", "₂"]


def test_formulas_are_not_names():
    assert looks_like_name("List.get? reverse")
    assert not looks_like_name("a + b = b + a")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text("abAB._'₀ 1", min_size=1, max_size=12), min_size=1), st.data())
def test_every_name_finds_itself_first(names, data):
    name = data.draw(st.sampled_from(names))
    assert rank_names(catalog(("A", names)), name, 1)[0].name == name
