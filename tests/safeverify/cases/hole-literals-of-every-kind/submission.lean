abbrev number : Int := -7
def truth : Prop := True
def flag : Bool := by exact true
def word : String := "a \"b\" \\ é\n"
def ratio : Float := 2.50
def mixed : Nat × List (Int × Bool) × Fin 5 := ⟨(1 : Nat), [(-2, false)], 3⟩
def many : List Nat := [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20,
  21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40]
theorem spec : number < 0 ∧ truth ∧ flag ∧ many.length = 40 := ⟨by decide, trivial, rfl, rfl⟩
