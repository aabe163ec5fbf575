import Lean

theorem goal : False := by
  sorry
