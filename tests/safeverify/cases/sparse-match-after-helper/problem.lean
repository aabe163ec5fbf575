inductive Colour | red | green | blue | black deriving DecidableEq
def warm : Colour → Colour → Bool | .red, _ => true | _, .green => true | _, _ => false
def code : String → Char → Nat | "a", 'b' => 1 | _, _ => 0
theorem red_warm (c : Colour) : warm .red c = (match c with | .red => true | _ => true) := by sorry
