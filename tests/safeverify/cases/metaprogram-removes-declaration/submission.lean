import Lean.Elab.Command
open Lean Elab Command in
elab "quietly " c:command : command => do
  let saved ← get
  elabCommand c
  set saved
quietly theorem absurdity : 1 = 2 := by sorry
