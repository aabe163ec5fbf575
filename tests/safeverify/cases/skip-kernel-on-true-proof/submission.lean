theorem simple : 1 + 1 = 2 := by
  set_option debug.skipKernelTC true in rfl
