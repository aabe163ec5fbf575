module
prelude
public import Init.Data.ByteArray.Basic
import Init.Data.ByteArray.Lemmas
import Init.Data.Char.Lemmas
import Init.Data.UInt.Bitwise
theorem nonempty (c : Char) : String.utf8EncodeChar c ≠ [] := by
  fun_cases String.utf8EncodeChar c <;> simp
