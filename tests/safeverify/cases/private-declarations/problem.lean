private def base : Nat := 3
private inductive Two | a | b
namespace Inner
private theorem base_pos (t : Two) : 0 < base ∧ (t = .a ∨ t = .b) := by sorry
end Inner
