"""Makes miniF2F's files, which were written for an older Mathlib, fit for a part of today's."""

import re

OPENED = ("Real", "Nat", "Rat")
HEADER = f"import Mathlib\nset_option maxHeartbeats 400000\nopen {' '.join(OPENED)}\n\n"


def without_header(text: str) -> str:
    return text.partition("Topology Rat\n")[2].lstrip()


def with_new_sums(text: str) -> str:
    """`∑ x ∈ s` for `∑ x in s`, which no longer parses."""
    return re.sub(r"([∑∏][^,]*?) in\b", r"\1 ∈", text)
