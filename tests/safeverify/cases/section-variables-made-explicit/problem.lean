variable (f : α → α) (h : ∀ x, f x = x)
include h
theorem twice (x : α) : f (f x) = x := by sorry
