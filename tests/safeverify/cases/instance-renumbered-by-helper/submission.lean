structure Point where
  x : Nat
section
local instance : Add Point := ⟨fun p _ => p⟩
end
instance : Add Point := ⟨fun p q => ⟨p.x + q.x⟩⟩
def twice (p : Point) : Point := p + p
theorem twice_x (p : Point) : (twice p + p).x = 3 * p.x := by
  show p.x + p.x + p.x = _
  omega
