"""One warm pool behind the Python API, for all the tests that use it."""

import pytest

from lean_mcp.sdk.blocking import shared
from tests.agent import make_project

ORDER = """namespace Order

def double (n : Nat) := n + n

@[simp] theorem double_zero : double 0 = 0 := rfl

/-- Twice. -/
theorem double_eq (n : Nat) : double n = 2 * n := by
  unfold double
  omega

theorem double_even (n : Nat) : double n % 2 = 0 := by simp [double_eq]

end Order
"""


@pytest.fixture(scope="session")
def where(tmp_path_factory):
    """The arguments of `Lean`. The project has the modules `Lib.Order` and `Lib.First`."""
    root = tmp_path_factory.getbasetemp().resolve() / "api"
    if not root.exists():
        make_project(root)
        (root / "Lib/Order.lean").write_text(ORDER)
        (root / "Lib/First.lean").write_text("theorem first (n : Nat) : n < n + 1 := by omega\n")
    return {"project": root, "data_dir": root.with_name("api-data")}


@pytest.fixture(scope="session")
def pool(where):
    with shared(**where) as lean:
        yield lean
