import Std.Tactic.BVDecide
theorem bits (x y : BitVec 4) : (x &&& y) + (x ||| y) = x + y := by sorry
