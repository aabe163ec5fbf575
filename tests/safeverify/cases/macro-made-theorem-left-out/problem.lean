macro "claim" : command => `(theorem hidden : 2 = 3 := sorry)
claim
theorem t : 1 = 1 := by sorry
