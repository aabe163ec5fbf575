"""Nothing that Lean or Lake prints disturbs the protocol. `Agent` holds each reply to 10 kB."""

import pytest

pytestmark = pytest.mark.anyio

FAKE = r"{\"jsonrpc\":\"2.0\",\"id\":1,\"reply\":{}}"


async def test_printing_by_user_code_and_by_a_build(lean):
    noise = (
        f'#eval IO.println "{FAKE}"\n'
        f'#eval dbgTrace "{FAKE}" fun _ => 1\n'
        f'#eval do discard (← IO.Process.spawn {{cmd := "echo", args := #["{FAKE}"]}}).wait\n'
    )
    lean.write(noise, "Lib/Noisy.lean")
    reply = await lean.compile(f"import Lib.Noisy\n{noise}example : 1 = 2 := rfl")
    assert reply.startswith("FAIL 1 error") and "\n5:" in reply


async def test_a_message_of_a_megabyte(lean):
    reply = await lean.compile("#eval IO.println (String.ofList (List.replicate 1000000 '𝓤'))")
    assert reply.startswith("PASS") and "characters cut" in reply


async def test_five_hundred_errors(lean):
    reply = await lean.compile("".join(f"#check missing{n}\n" for n in range(500)))
    assert reply.startswith("FAIL") and "missing0" in reply
    assert "left out" in reply or "more" in reply.splitlines()[-1]
