import Lean.Elab.Command
theorem absurdity : 1 = 2 := by sorry
