import Lean.Elab.Command
open Lean Elab Tactic in
elab "mirror" : tactic => do discard <| (← getMainGoal).apply (.const ``Eq.refl [1])
theorem simple (n : Nat) : n = n := by mirror
