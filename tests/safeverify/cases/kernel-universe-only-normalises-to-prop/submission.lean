import Lean.Elab.Command

open Lean in
run_meta do
  let put := .forallE `bit (mkConst ``Bool) (mkConst `Box) .default
  let box : InductiveType := ⟨`Box, .sort (.imax 2 0), [⟨`Box.put, put⟩]⟩
  addDecl <| .inductDecl [] 0 [⟨`Leader, .sort 0, []⟩, box] false

theorem goal : True := trivial
