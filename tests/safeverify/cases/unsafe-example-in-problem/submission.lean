unsafe def u := 1
unsafe example : u = u := rfl
theorem t : 1 = 1 := by rfl
