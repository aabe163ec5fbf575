abbrev number : Int := sorry
def truth : Prop := by sorry
def flag : Bool := sorry
def word : String := sorry
def ratio : Float := sorry
def mixed : Nat × List (Int × Bool) × Fin 5 := sorry
def many : List Nat := sorry
theorem spec : number < 0 ∧ truth ∧ flag ∧ many.length = 40 := by sorry
