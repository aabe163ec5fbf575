def flip' (p : Nat × Nat) := let (a, b) := p; (b, a)
theorem get (xs : Array Nat) (h : 2 < xs.size) : xs[2 - 1]'(by omega) = xs[1] := rfl
theorem pick (xs : Array Nat) (h : 2 < xs.size) :
    let swap := fun (p : Nat × Nat) => let (a, b) := p; (b, a)
    (swap (xs[0], xs[2 - 1]'(by omega))).2 = xs[0] := rfl
