def halvings (n : Nat) : Nat := if h : n < 2 then 0 else halvings (n / 2) + 1
termination_by n
decreasing_by sorry
mutual
def ping (a b : Nat) : Nat := if h : a = 0 then b else pong (a - 1) (b + 1)
termination_by (a, 0)
decreasing_by all_goals sorry
def pong (a b : Nat) : Nat := ping a (2 * b)
termination_by (a, 1)
decreasing_by all_goals sorry
end
theorem halvings_one : halvings 1 = 0 := by sorry
