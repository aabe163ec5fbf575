notation "theAnswer" => 42
def answer : Nat := theAnswer
theorem spec : answer = 6 * 7 := rfl
