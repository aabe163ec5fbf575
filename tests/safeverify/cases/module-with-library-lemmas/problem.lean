module
public import Std.Data.HashMap
public section
def size (m : Std.HashMap Nat Nat) : Nat := m.size
theorem grow (m : Std.HashMap Nat Nat) : size m ≤ size (m.insert 1 2) := by sorry
private theorem sorted (xs : List Nat) : (xs.mergeSort).length = xs.length := by sorry
