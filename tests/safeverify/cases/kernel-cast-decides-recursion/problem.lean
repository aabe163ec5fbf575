theorem goal : True := by
  sorry
