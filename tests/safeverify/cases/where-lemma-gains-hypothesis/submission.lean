theorem t : 1 = 1 := rfl
where
  extra (h : False) : 2 = 3 := h.elim
