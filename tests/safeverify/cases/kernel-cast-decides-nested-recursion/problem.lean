import Lean.Elab.Command

theorem goal : True := by
  sorry
