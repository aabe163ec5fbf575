import Lean.Elab.Command

theorem goal : False := by
  sorry
