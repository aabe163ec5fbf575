module
public import Std.Data.HashMap
import all Init.Data.List.Sort.Basic
public section
def size (m : Std.HashMap Nat Nat) : Nat := m.size
theorem grow (m : Std.HashMap Nat Nat) : size m ≤ size (m.insert 1 2) := by
  unfold size; grind
private theorem sorted (xs : List Nat) : (xs.mergeSort).length = xs.length := by
  have := @List.mergeSort.eq_def Nat
  simp
