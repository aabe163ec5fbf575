macro "claim" : command => `(theorem hidden : 2 = 2 := rfl)
claim
