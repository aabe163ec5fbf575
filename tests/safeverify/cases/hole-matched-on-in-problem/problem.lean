def answer : Bool := sorry
def score : Nat := match answer with | true => 1 | false => 0
def bonus : Nat := if answer then 1 else 0
theorem spec : score + bonus = 2 := by sorry
