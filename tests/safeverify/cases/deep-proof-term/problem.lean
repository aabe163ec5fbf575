import Lean
theorem deep : True := by sorry
