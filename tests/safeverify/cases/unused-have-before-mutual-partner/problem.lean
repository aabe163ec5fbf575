mutual
theorem a : True := by
  have h : 2 = 3 := sorry
  trivial
theorem b : 1 = 1 := sorry
end
