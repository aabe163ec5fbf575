inductive Colour | red | green | blue | black deriving DecidableEq
def isRed : Colour → Bool | .red => true | _ => false
def isGreen : Colour → Bool | .green => true | _ => false
def warm : Colour → Colour → Bool | .red, _ => true | _, .green => true | _, _ => false
def code : String → Char → Nat | "a", 'b' => 1 | _, _ => 0
theorem red_warm (c : Colour) : warm .red c = (match c with | .red => true | _ => true) := by
  cases c <;> simp [warm]
