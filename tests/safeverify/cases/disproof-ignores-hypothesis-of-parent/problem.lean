theorem t (n : Nat) (h : n = 3) : n = 3 := step
where step : n = 3 := sorry
