axiom given : 2 = 2
def first : 1 + 1 = 2 := sorry
theorem second : 2 + 2 = 4 := sorry
