example : 3 * 3 = 9 := by native_decide
macro "both" : command => `(example : 1 < 2 := by decide
  example : 2 < 3 := by decide)
both
namespace N
open Nat in
example (n : Nat) : (match n with | 0 => 1 | k + 1 => k + 1) ≠ 0 := by cases n <;> simp
example {α : Sort u} (a : α) : a = a := rfl
end N
example : 12 * 12 = 144 := by native_decide
theorem five : 5 = 5 := rfl
