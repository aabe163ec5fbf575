unsafe def absurdity : 1 = 2 := absurdity
