inductive Tree (α : Type u) where
  | node : α → List (Tree α) → Tree α
  deriving Repr, BEq, Inhabited, Hashable
mutual
def Tree.size : Tree α → Nat
  | .node _ children => sizes children + 1
def sizes : List (Tree α) → Nat
  | [] => 0
  | t :: rest => t.size + sizes rest
end
class Shape (α : Type) extends Inhabited α, BEq α where
  sides : Nat := 3
  enough : 2 < sides := by decide
notation "‖" t "‖" => Tree.size t
theorem size_pos (t : Tree α) [Shape Nat] : 0 < ‖t‖ + sizeOf t := by sorry
