import Lean

theorem goal : True := by
  sorry
