unsafe def spin (n : Nat) : Nat := spin n
partial def search (n : Nat) : Nat := if n % 7 = 0 then n else search (n + 1)
opaque secret : Nat
#eval search 3
theorem simple (n : Nat) : n + 0 = n := rfl
