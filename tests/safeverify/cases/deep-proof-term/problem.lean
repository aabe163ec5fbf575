import Lean.Elab.Command
theorem deep : True := by sorry
