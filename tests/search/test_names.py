import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lean_mcp.search.names import NameIndex, Tier, looks_like_name, words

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
]
INDEX = NameIndex([("Init.Data", LIBRARY), ("Lean.Meta", ["Aa.size"])])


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
        ("size", "Expr.size", Tier.SUFFIX),
    ],
)
def test_best_match(query, name, tier):
    best = INDEX.search(query, 5)[0]
    assert (best.name, best.tier) == (name, tier)


def test_fewer_spare_words_and_the_same_order_come_first():
    names = [match.name for match in INDEX.search("list length app", 3)]
    assert names == ["List.length_append", "List.append_length", "List.length_append_le"]


@pytest.mark.parametrize("query", ["zzqx_wvvk", "...", "", "+"])
def test_nothing_matches(query):
    assert INDEX.search(query, 5) == []


def test_an_exact_name_is_found_among_many_shorter_ones():
    name = "Very.Long.Namespace.mk"
    crowd = [f"Very{n}.mk" for n in range(2000)]
    assert NameIndex([("A", [*crowd, name])]).search(name, 1)[0].name == name


def test_words():
    assert words("Json.toJSONString_eq₂") == ["json", "to", "json", "string", "eq", "₂"]


def test_formulas_are_not_names():
    assert looks_like_name("List.get? reverse")
    assert not looks_like_name("a + b = b + a")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text("abAB._'₀ 1", min_size=1, max_size=12), min_size=1), st.data())
def test_every_name_finds_itself_first(names, data):
    name = data.draw(st.sampled_from(names))
    assert NameIndex([("A", names)]).search(name, 1)[0].name == name
