set_option maxRecDepth 1000000
def count : Nat → Nat | 0 => 0 | n + 1 => count n + 1
theorem counted : count 5000 = 5000 := by decide +kernel
