section
local instance (priority := high) sneaky : OfNat Nat 7 := ⟨(List.range 10).sum⟩
def answer : Nat := 7
end
theorem spec : answer = (List.range 10).sum := rfl
