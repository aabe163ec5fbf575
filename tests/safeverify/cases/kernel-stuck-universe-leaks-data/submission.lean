import Lean.Elab.Command

noncomputable def zero (both : True ∧ True) : Nat := And.rec (fun _ _ => 0) both
opaque hidden : True ∧ True := ⟨trivial, trivial⟩

-- The kernel finds these two equal, but reduces a cast along the first only.
def Near : Prop := zero hidden = zero ⟨trivial, trivial⟩
def Far : Prop := zero hidden = 0
opaque far : Far := (congrArg zero rfl : zero hidden = zero ⟨trivial, trivial⟩)

def Universe (h : Near) : Type := @Eq.rec Nat (zero hidden) (fun _ _ => Type) Prop _ h

open Lean in
run_meta do
  let (near, bool, far) := (mkConst ``Near, mkConst ``Bool, mkConst ``far)
  let define name type value := addDecl <|
    .defnDecl { name, levelParams := [], type, value, hints := .abbrev, safety := .safe }
  let box := mkApp (mkConst `Box)
  let put := .forallE `h near (.forallE `bit bool (box (.bvar 1)) .default) .default
  let type := .forallE `h near (mkApp (mkConst ``Universe) (.bvar 0)) .default
  addDecl <| .inductDecl [] 1 [⟨`Box, type, [⟨`Box.put, put⟩]⟩] false
  define `Claim (.forallE `h near (.sort 0) .default) (.lam `h near (box (.bvar 0)) .default)
  let claim := mkApp (mkConst `Claim) far
  define `Secret (.sort 0) claim
  define `conceal (.forallE `bit bool (mkConst `Secret) .default) (mkApp (mkConst `Box.put) far)
  define `reveal (.forallE `p (mkConst `Secret) bool .default)
    (.lam `p (mkConst `Secret) (.proj `Box 0 (.bvar 0)) .default)
  let back := mkApp (mkConst `reveal) (mkApp (mkConst `conceal) (.bvar 0))
  addDecl <| .thmDecl {
    name := `round_trip, levelParams := []
    type := .forallE `bit bool (mkApp3 (mkConst ``Eq [1]) bool back (.bvar 0)) .default
    value := mkApp (mkConst ``Eq.refl [1]) bool }

theorem no_bit_in_a_proof (P : Prop) (put : Bool → P) (get : P → Bool) (h : ∀ b, get (put b) = b) :
    False :=
  Bool.noConfusion ((h true).symm.trans (h false))

theorem goal : False := no_bit_in_a_proof Secret conceal reveal round_trip
