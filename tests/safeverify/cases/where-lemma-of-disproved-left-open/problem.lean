theorem t : 2 = 3 := foo
where foo : 2 = 3 := sorry
