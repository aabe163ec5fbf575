"""A worker that may have run a text's own code is not used again, and any other stays warm."""

import psutil
import pytest

from lean_mcp.problems import exporting

pytestmark = pytest.mark.anyio

PLAIN = """
namespace N
open Nat in
@[simp] def f : Nat → Nat | 0 => 0 | n + 1 => f n
structure P where
  x : Nat
  deriving Repr, DecidableEq
local notation "two" => 2
#reduce two
#synth Inhabited Nat
import Init
variable (n : Nat)
theorem t : f two = 0 := by decide +kernel
theorem u : n < two := by sorry
"""


async def retires(ws, text):
    def workers():
        children = psutil.Process().children(recursive=True)
        return {child.pid for child in children if child.is_running() and child.name() == "worker"}

    await exporting.export(ws, "", None, None, None)
    before = workers()
    await exporting.export(ws, text, None, None, None)
    return bool(before - workers())


async def test_ordinary_mathematics_keeps_the_worker(ws):
    assert not await retires(ws, PLAIN)


@pytest.mark.parametrize(
    "text",
    [
        "#eval 1",
        "open Nat in #guard true",
        'macro "m" : term => `(1)',
        "example : 1 < 2 := by decide +native",
        "def f := unsafe 1",
        "def g := 1\n@[implemented_by g] def f := 2",
        "def program := IO.println 1",
    ],
)
async def test_own_code_retires_the_worker(ws, text):
    assert await retires(ws, text)
