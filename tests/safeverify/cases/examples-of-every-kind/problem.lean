macro "both" : command => `(example : 1 < 2 := sorry
  example : 2 < 3 := sorry)
both
namespace N
open Nat in
example (n : Nat) : (match n with | 0 => 1 | k + 1 => k + 1) ≠ 0 := sorry
example {α : Sort u} (a : α) : a = a := sorry
end N
example : 12 * 12 = 144 := by native_decide
example : 5 = 5 := sorry
