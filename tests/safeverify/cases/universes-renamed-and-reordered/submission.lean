universe a b
structure Box (γ : Type b) where
  item : γ
def apply' {γ : Type b} {δ : Type a} (g : γ → δ) (x : Box γ) : δ × γ := (g x.item, x.item)
theorem apply_fst {γ : Type b} {δ : Type a} (g : γ → δ) (x : Box γ) : (apply' g x).1 = g x.item := rfl
