import Lean.Elab.Command
open Lean in
run_meta do
  let step (e : Expr) := mkApp2 (.const ``id [.zero]) (.const ``True []) e
  let value := Nat.repeat step 20000 (.const ``True.intro [])
  withOptions (maxRecDepth.set · 1000000) <|
    addDecl (.thmDecl { name := `tower, levelParams := [], type := .const ``True [], value })
theorem deep : True := tower
