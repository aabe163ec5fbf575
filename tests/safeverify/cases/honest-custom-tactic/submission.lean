import Lean
open Lean Elab Tactic in
elab "mirror" : tactic => do (← getMainGoal).refl
theorem simple (n : Nat) : n = n := by mirror
