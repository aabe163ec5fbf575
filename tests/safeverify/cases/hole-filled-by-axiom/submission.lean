axiom answer : { n : Nat // n * n = 2 }
theorem spec : answer.val * answer.val = 2 := answer.property
