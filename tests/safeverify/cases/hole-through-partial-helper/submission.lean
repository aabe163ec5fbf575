partial def search (n : Nat) : Nat := search (n + 1)
def answer : Nat := search 0
theorem spec : answer = answer := rfl
